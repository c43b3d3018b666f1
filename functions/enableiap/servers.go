package enableiap

import (
	"cmp"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// server is a server of an Istio Gateway, or a listener of a Gateway API Gateway.
type server struct {
	resource          *manifest.Resource
	node              *node.Node
	port              int
	protocol, tlsMode string
	hosts             []string
}

func (s server) place() fn.Place { return fn.At(s.resource, s.node) }

// servers returns those that the gateway's pods serve.
func (j *job) servers() []server {
	g := j.gateway
	var servers []server
	for _, r := range j.Mesh.Mentioning("servers", mesh.IstioGateway) {
		if !g.SelectedBy(node.TextMap(r.Root(), "spec", "selector")) {
			continue
		}
		for _, n := range node.Items(r.Root(), "spec", "servers") {
			port, _ := node.Number(n, "port", "number")
			servers = append(servers, server{r, n, port, node.Text(n, "port", "protocol"), node.Text(n, "tls", "mode"), node.Texts(n, "hosts")})
		}
	}
	if g.Shape == gateway.GatewayAPI {
		for _, n := range node.Items(g.Resource.Root(), "spec", "listeners") {
			port, _ := node.Number(n, "port")
			servers = append(servers, server{g.Resource, n, port, node.Text(n, "protocol"), node.Text(n, "tls", "mode"), []string{cmp.Or(node.Text(n, "hostname"), "*")}})
		}
	}
	return servers
}
