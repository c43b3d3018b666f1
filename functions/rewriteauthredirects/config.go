// Package rewriteauthredirects makes the gateway answer API clients with a 4xx status
// where an auth filter would send them to a login page.
package rewriteauthredirects

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"meshpatch.dev/meshpatch/internal/edit/edge"
	"meshpatch.dev/meshpatch/internal/edit/header"
	"meshpatch.dev/meshpatch/internal/edit/routing"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
)

const kind = "RewriteAuthRedirects"

var rules fn.Rules

// Definition describes RewriteAuthRedirects to the drivers.
var Definition = &fn.Definition{
	Kind:    kind,
	Topic:   fn.Headers,
	Summary: "Answer API clients with 401 where the gateway's auth filter would redirect them to a login.",
	New:     func() fn.Function { return &Config{} },
	Rules:   &rules,
	Check:   check,

	Withdraw: edge.Withdraw,
	NextStep: "meshpatch run rewrite-auth-redirects -f DIR --diff",
}

// Config is the spec of a RewriteAuthRedirects.
type Config struct {
	Status        *int             `json:"status,omitempty" doc:"The status that replaces the redirect, from 400 to 499. The default is 401."`
	Challenge     string           `json:"challenge,omitempty" doc:"The www-authenticate header. The default is Bearer with status 401, and none with another."`
	ClientHeaders []string         `json:"clientHeaders,omitempty" doc:"A request with any of these headers comes from an API client. The default is authorization."`
	AllClients    bool             `json:"allClients,omitempty" doc:"Treat every request in scope as an API client's. It needs targets, hosts or pathPrefix."`
	SignInPages   bool             `json:"signInPages,omitempty" doc:"Also rewrite an auth filter's 403 that carries an HTML page, which oauth2-proxy sends in place of a redirect."`
	KeepFrom      []string         `json:"keepFrom,omitempty" doc:"Names of HTTP filters whose redirects are not logins, and stay. Omitted means the Lua filters that redirect on a gateway with an ext_authz or OAuth2 filter."`
	Targets       []routing.Target `json:"targets,omitempty" doc:"Services or routes whose hosts and paths are the scope."`
	Hosts         []string         `json:"hosts,omitempty" doc:"The scope, each as host, *.domain or host/path. They replace those worked out from the targets. With neither, it is every host."`
	PathPrefix    string           `json:"pathPrefix,omitempty" doc:"Limits the scope to this path and what lies below it."`
	Gateways      []string         `json:"gateways,omitempty" doc:"The gateways, each as NAMESPACE/NAME, or all for every ingress gateway."`
	Gateway       *edge.Gateway    `json:"gateway,omitempty" doc:"The gateway's pods. Omitted means the ingress gateway in the input."`
	Version       string           `json:"version,omitempty" doc:"The Istio version or range, such as 1.24. Omitted means that of the gateway or istiod in the input."`
	Optional      bool             `json:"optional,omitempty" doc:"Whether a target, or a name in keepFrom, may match nothing."`
}

// Validate refuses a status that would not tell the client that it was denied.
func (c *Config) Validate() error {
	if status := c.status(); status < http.StatusBadRequest || status >= http.StatusInternalServerError {
		return fn.Invalid("status", "%d is not from 400 to 499", status)
	}
	if c.Challenge != "" {
		if err := header.ValidateValue(c.Challenge); err != nil {
			return fn.Invalid("challenge", "%v", err)
		}
	}
	for i, name := range c.ClientHeaders {
		if err := header.ValidateName(name); err != nil {
			return fn.Invalid(fmt.Sprintf("clientHeaders[%d]", i), "%v", err)
		}
	}
	switch {
	case slices.Contains(c.KeepFrom, ""):
		return fn.Invalid("keepFrom", "a filter's name cannot be empty")
	case c.AllClients && len(c.ClientHeaders) > 0:
		return fn.Invalid("allClients", "it leaves nothing for clientHeaders to decide; keep one of them")
	case c.AllClients && len(c.Targets)+len(c.Hosts) == 0 && c.PathPrefix == "":
		return fn.Invalid("allClients", "on the whole gateway it would end every browser login; add targets, hosts or pathPrefix")
	}
	return cmp.Or(routing.ValidateTargets(c.Targets), routing.ValidateScope(c.Hosts, c.PathPrefix), edge.Validate(c.Gateways, c.Gateway, c.Version))
}

// Given implements fn.MeshDescriber.
func (c *Config) Given() mesh.Given { return mesh.Given{Version: c.Version} }

func (c *Config) status() int { return *cmp.Or(c.Status, new(http.StatusUnauthorized)) }

func (c *Config) challenge() string {
	if c.Challenge == "" && c.status() == http.StatusUnauthorized {
		return "Bearer"
	}
	return c.Challenge
}

func (c *Config) clientHeaders() []string {
	if len(c.ClientHeaders) == 0 {
		return []string{"authorization"}
	}
	return c.ClientHeaders
}

// Guess implements fn.Guesser.
func (c *Config) Guess() string {
	const guess = "the request alone tells which clients should get the status instead of the redirect"
	if gateway := c.Gateway.Guess(); gateway != "" {
		return guess + ", and that " + gateway
	}
	return guess
}
