local redirects = { ["301"] = true, ["302"] = true, ["303"] = true, ["307"] = true, ["308"] = true }

local function is_sign_in_page(headers)
  return headers:get(":status") == "403" and (headers:get("content-type") or ""):lower():find("^text/html") ~= nil
end

function envoy_on_request(handle)
  local headers = handle:headers()
  if is_api_client(headers) and in_scope(headers) then
    handle:streamInfo():dynamicMetadata():set(filter_name, "api_client", "true")
  end
end

-- The scripts further down the chain set "keep" wherever a redirect is not an auth filter's.
function envoy_on_response(handle)
  local request = handle:streamInfo():dynamicMetadata():get(filter_name)
  if request == nil or request.api_client == nil or request.keep == "true" then
    return
  end
  local headers = handle:headers()
  if redirects[headers:get(":status")] or sign_in_pages and is_sign_in_page(headers) then
    headers:replace(":status", status)
  elseif headers:get("grpc-status") ~= nil and headers:get("location") ~= nil then
    -- Envoy has turned the redirect into status 200 and the gRPC status UNKNOWN.
    headers:replace("grpc-status", grpc_status)
    headers:remove("grpc-message")
  else
    return
  end
  headers:remove("location")
  headers:remove("set-cookie")
  if challenge ~= "" then
    headers:replace("www-authenticate", challenge)
  end
end
