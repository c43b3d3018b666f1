package istio

// PathTemplates is where an AuthorizationPolicy's paths can hold {*} and {**}.
var PathTemplates = Fact{From(22), istioSource("1.22.0", "pilot/pkg/security/authz/model/generator.go")}

// ServedVersion is a version of a kind, with the minors that serve it. Package crd has the schemas.
type ServedVersion struct {
	Version string
	Set
}
