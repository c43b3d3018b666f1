local redirects = { ["301"] = true, ["302"] = true, ["303"] = true, ["307"] = true, ["308"] = true }

function envoy_on_request(handle)
  local headers = handle:headers()
  if is_api_client(headers) and in_scope(headers) then
    handle:streamInfo():dynamicMetadata():set(filter_name, "api_client", "true")
  end
end

-- A redirect for an admitted request comes from a route or the application, and stays.
function envoy_on_response(handle)
  local request = handle:streamInfo():dynamicMetadata():get(filter_name)
  if request == nil or request.api_client == nil or request.admitted ~= nil then
    return
  end
  local headers = handle:headers()
  if redirects[headers:get(":status")] then
    headers:remove("location")
    headers:remove("set-cookie")
    deny(headers)
  end
end
