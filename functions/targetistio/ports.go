package targetistio

import (
	"cmp"
	"strconv"

	"meshpatch.dev/meshpatch/internal/gateway"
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
	c[dropped] = kept
}

// portClass goes by the gateways in the input, and by the ports of Istio's charts for one that is not there.
func (j *job) portClass(port string) string {
	if j.ports == nil {
		j.ports = portClasses{"8080": "80", "8443": "443"}
		for _, g := range gateway.Find(j.Set) {
			for _, p := range g.Ports {
				j.ports.join(p.Number, cmp.Or(p.PodPort, p.Number))
			}
		}
	}
	return j.ports.of(port)
}
