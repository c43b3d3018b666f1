package istio

// TokenPolicies is where RequestAuthentication exists, and an AuthorizationPolicy can DENY.
var TokenPolicies = Fact{From(5), istioSource("1.5.0", "pilot/pkg/model/authorization.go")}
