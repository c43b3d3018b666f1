package istio

// TokenPolicies is where RequestAuthentication exists, and an AuthorizationPolicy can DENY.
var TokenPolicies = Fact{From(5), istioSource("1.5.0", "pilot/pkg/model/authorization.go")}

// IssuerCutAtFirstSlash is the one release that splits a request principal at its first slash, so that none matches an issuer which is a URL.
var IssuerCutAtFirstSlash = struct {
	Release
	Source string
}{Release{Minor: 21}, istioSource("1.21.0", "pilot/pkg/security/authz/model/generator.go")}

// How istiod builds the filters of CUSTOM policies.
var (
	// SeveralProviders is where PILOT_ENABLE_MULTIPLE_CUSTOM_AUTHZ_PROVIDERS lets one proxy have several providers.
	SeveralProviders = Fact{From(30), istioSource("1.30.0", "pilot/pkg/security/authz/builder/builder.go")}
	// ProviderNameIsLabel is where a provider whose name is no DNS label denies what its policies match.
	ProviderNameIsLabel = Fact{From(30), istioSource("1.30.0", "pilot/pkg/security/authz/builder/extauthz.go")}
)
