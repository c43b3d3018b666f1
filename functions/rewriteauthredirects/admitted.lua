-- Only a request that every auth filter let through gets here.
function envoy_on_request(handle)
  handle:streamInfo():dynamicMetadata():set(filter_name, "admitted", "true")
end
