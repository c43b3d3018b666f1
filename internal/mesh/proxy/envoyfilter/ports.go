package envoyfilter

import (
	"cmp"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// portClasses maps port numbers that may name one route table to one of them.
// A gateway's table answers to the Service's port and to the pod's.
type portClasses map[string]string

func (c portClasses) of(port string) string { return cmp.Or(c[port], port) }

func (c portClasses) join(a, b int) {
	kept, dropped := c.of(strconv.Itoa(a)), c.of(strconv.Itoa(b))
	for port, class := range c {
		if class == dropped {
			c[port] = kept
		}
	}
	c[kept], c[dropped] = kept, kept
}

// portClass fails for a gateway port that no Service in the input has, since that may be another name for any port.
func (p *Patch) portClass(port string) (string, bool) {
	if strings.HasPrefix(node.Text(p.Match("context")), "SIDECAR_") {
		return port, true
	}
	s := p.Set
	if s.ports == nil {
		s.ports = portClasses{}
		for _, g := range s.Mesh.Gateways() {
			for _, served := range g.Ports {
				if served.PodPort != 0 {
					s.ports.join(served.Number, served.PodPort)
				}
			}
		}
	}
	class, known := s.ports[port]
	return class, known
}
