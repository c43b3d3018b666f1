package enableiap

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
)

const defaultBackendConfig = "iap-backendconfig"

// The load balancers that GKE can put in front of a Service.
const (
	viaIngress = "ingress"
	viaGateway = "gateway"
)

// Config is the spec of EnableIAP.
type Config struct {
	BackendConfig string      `json:"backendConfig,omitempty" doc:"The name of the BackendConfig that turns IAP on. The default is iap-backendconfig."`
	Ports         []string    `json:"ports,omitempty" doc:"Names or numbers of the Service ports to protect. Omitted means the annotation's default entry."`
	Service       *ServiceRef `json:"service,omitempty" doc:"The gateway's Service. Omitted means the one ingress gateway in the input."`
	Generate      bool        `json:"generate,omitempty" doc:"Write the BackendConfig too, or behind a GKE Gateway the GCPBackendPolicy and HealthCheckPolicy."`
	OAuthSecret   string      `json:"oauthSecret,omitempty" doc:"With generate, the Secret of your own OAuth client. Omitted means the client that Google manages."`
	OAuthClientID string      `json:"oauthClientID,omitempty" doc:"With oauthSecret behind a GKE Gateway, the ID of the OAuth client."`
	Audience      []string    `json:"audience,omitempty" doc:"The backend services whose IAP token the gateway demands, as /projects/NUMBER/global/backendServices/ID."`
	NEG           *bool       `json:"neg,omitempty" doc:"Whether an Ingress reaches the pods directly (true) or through node ports (false). Omitted leaves the Service as it is."`
	LoadBalancer  string      `json:"loadBalancer,omitempty" enum:"ingress,gateway" doc:"What is in front of the Service: an Ingress or a GKE Gateway. Omitted means what the input shows, or else an Ingress."`
	Optional      bool        `json:"optional,omitempty" doc:"Do nothing, rather than fail, when the input has no such gateway."`
}

// ServiceRef names a gateway by its Service.
type ServiceRef struct {
	Name      string `json:"name,omitempty" doc:"The name of the Service, or of the Gateway from which istiod makes it."`
	Namespace string `json:"namespace,omitempty" doc:"The namespace of the Service."`
}

func (c *Config) backendConfig() string { return cmp.Or(c.BackendConfig, defaultBackendConfig) }

func (c *Config) service() ServiceRef { return *cmp.Or(c.Service, &ServiceRef{}) }

var audienceForm = regexp.MustCompile(`^/projects/\d+/[a-z0-9/-]+/backendServices/\d+$`)

// Validate checks the config alone.
func (c *Config) Validate() error {
	for _, field := range []struct{ path, name string }{{"backendConfig", c.BackendConfig}, {"oauthSecret", c.OAuthSecret}} {
		if field.name != "" && !fn.IsDNSSubdomain(field.name) {
			return fn.Invalid(field.path, "%q is not a Kubernetes name; use lower-case letters, digits, hyphens and dots", field.name)
		}
	}
	for i, audience := range c.Audience {
		if !audienceForm.MatchString(audience) {
			return fn.Invalid(fmt.Sprintf("audience[%d]", i),
				"%q is not an IAP audience; write /projects/NUMBER/global/backendServices/ID, with numbers and not names", audience)
		}
	}
	switch {
	case slices.Contains(c.Ports, ""):
		return fn.Invalid("ports", "a port is empty; give its name or number")
	case c.OAuthSecret != "" && !c.Generate:
		return fn.Invalid("oauthSecret", "has no effect without generate: true")
	case c.OAuthClientID != "" && c.OAuthSecret == "":
		return fn.Invalid("oauthClientID", "needs oauthSecret too")
	}
	return nil
}

// Guess implements fn.Guesser.
func (c *Config) Guess() string {
	return "IAP is meant to be on for this gateway, so every client of the ports that it changes will have to sign in"
}
