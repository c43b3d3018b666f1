package targetistio

import (
	"cmp"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/node"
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
func (p *patch) portClass(port string) (string, bool) {
	if strings.HasPrefix(node.Text(p.match("context")), "SIDECAR_") {
		return port, true
	}
	j := p.job
	if j.ports == nil {
		j.ports = portClasses{}
		for _, g := range j.Mesh.Gateways() {
			for _, served := range g.Ports {
				if served.PodPort != 0 {
					j.ports.join(served.Number, served.PodPort)
				}
			}
		}
	}
	class, known := j.ports[port]
	return class, known
}
