function envoy_on_request(handle)
  local headers = handle:headers()
  if in_scope(headers) then
    edit(headers)
  end
end
