function envoy_on_request(handle)
  if in_scope(handle:headers()) then
    handle:streamInfo():dynamicMetadata():set(filter_name, "in_scope", "true")
  end
end

function envoy_on_response(handle)
  if handle:streamInfo():dynamicMetadata():get(filter_name) ~= nil then
    edit(handle:headers())
  end
end
