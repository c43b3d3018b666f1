package ambient

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// checkRoutes is for routes inside the mesh. A sidecar applies them as the caller, and in ambient mode the callee's waypoint does.
func (c checker) checkRoutes() {
	for _, r := range c.Mesh.Editable(c.Mesh.Select(mesh.VirtualService)) {
		if !route.Read(r).ForSidecars() || len(node.Items(r.Root(), "spec", "http")) == 0 {
			continue
		}
		hosts := node.Items(r.Root(), "spec", "hosts")
		if i := slices.IndexFunc(hosts, func(host *node.Node) bool { return c.hostNeedsWaypoint(r, host.Value) }); i >= 0 {
			c.reportRoutes(r, hosts[i], hosts[i].Value)
		}
	}
	for _, r := range c.Mesh.Editable(c.Mesh.Select(mesh.HTTPRoute, mesh.GRPCRoute)) {
		for _, parent := range route.Read(r).Parents {
			if parent.Kind == mesh.ServiceKind && c.serviceNeedsWaypoint(parent.Namespace, parent.Name) {
				c.reportRoutes(r, parent.Node, parent.Name)
			}
		}
	}
}

func (c checker) reportRoutes(r *manifest.Resource, at *node.Node, host string) {
	c.Report(configLost, fn.At(r, at), "callers without a sidecar skip these HTTP routes, because the input shows no waypoint for %s", host)
}

func (c checker) hostNeedsWaypoint(r *manifest.Resource, host string) bool {
	switch labels := strings.Split(host, "."); {
	case len(labels) == 1 && host != "*":
		return c.serviceNeedsWaypoint(r.Namespace(), host)
	case len(labels) > 2 && labels[2] == "svc":
		return c.serviceNeedsWaypoint(labels[1], labels[0])
	}
	for _, entry := range c.Mesh.Mentioning(host, mesh.ServiceEntry) {
		if slices.Contains(node.Texts(entry.Root(), "spec", "hosts"), host) {
			return c.whyNoWaypoint(entry) != ""
		}
	}
	return c.isAmbient(r.Namespace())
}

func (c checker) serviceNeedsWaypoint(namespace, name string) bool {
	if found := c.Mesh.Named(mesh.ServiceKind, namespace, name); len(found) > 0 {
		return c.whyNoWaypoint(found[0]) != ""
	}
	return c.isAmbient(namespace) && c.Mesh.WaypointUseOf(namespace, nil).Name == ""
}
