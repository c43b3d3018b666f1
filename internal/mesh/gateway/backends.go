package gateway

import "strconv"

// The annotations by which GKE makes a Service the backend of a load balancer.
// It reads the beta key only when the other is absent, and never merges the two.
const (
	BackendConfigKey     = "cloud.google.com/backend-config"
	BetaBackendConfigKey = "beta." + BackendConfigKey
	NEGKey               = "cloud.google.com/neg"
)

// Backends is the JSON of the backend-config annotation.
type Backends struct {
	Default string            `json:"default"`
	Ports   map[string]string `json:"ports"`
}

// Resolve returns the BackendConfig that GKE gives a port, or "" for none.
func (b Backends) Resolve(port Port) string {
	if key, ok := b.EntryFor(port); ok {
		return b.Ports[key]
	}
	return b.Default
}

// EntryFor returns the key under Ports that is in effect for a port: its name, or else its number.
func (b Backends) EntryFor(port Port) (string, bool) {
	for _, key := range []string{port.Name, strconv.Itoa(port.Number)} {
		if _, ok := b.Ports[key]; ok {
			return key, true
		}
	}
	return "", false
}
