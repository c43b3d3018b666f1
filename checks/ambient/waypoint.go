package ambient

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var callerHidden = rules.Add(fn.Rule{
	Code: "ambient-caller-hidden", Severity: fn.Error,
	Summary: "Behind a waypoint this policy cannot tell callers apart.",
	Effect:  "ztunnel sees the waypoint's identity and address, so the policy lets all of its callers through, or none.",
	Advice:  "Test the callers in a policy that names the Service in `targetRefs`, and let the pods allow the waypoint's service account.",
})

// checkTargets is for a resource that only a waypoint acts on.
func (c checker) checkTargets(rule *fn.Rule, a *policy.Attachment) {
	for _, ref := range a.Targets {
		var waypoint askers
		services := c.Mesh.Named(ref.Kind, a.Namespace, ref.Name)
		if !ref.IsService() && len(services) > 0 {
			waypoint = c.askers()[services[len(services)-1]]
			services = waypoint.exposed
		}
		for _, service := range services {
			if why := c.whyNoWaypoint(service); why != "" && ref.IsService() && c.Mesh.Namespace(service.Namespace()).Known {
				c.Report(rule, fn.At(a.Resource, a.Field()), "nothing enforces this, because %s", why)
			} else if why == "" && c.checkIngress(rule, a, service) {
				return
			}
		}
		if waypoint.refused != "" && !waypoint.bound {
			c.Report(rule, fn.At(a.Resource, a.Field()), "nothing enforces this, because %s", waypoint.refused)
		}
	}
}

// askers is the services of the mesh that ask for one waypoint.
type askers struct {
	// bound is true if one of them gets it. exposed holds those that do, and that an ingress gateway may reach past it.
	bound   bool
	exposed []*manifest.Resource
	// refused says why the first that is not bound is not.
	refused string
}

func (c checker) readAskers() map[*manifest.Resource]askers {
	byGateway := map[*manifest.Resource]askers{}
	for _, service := range c.Mesh.List(mesh.ServiceKind, mesh.ServiceEntry) {
		use := c.Mesh.WaypointUseOf(service.Namespace(), service.Labels())
		own := byGateway[use.Gateway]
		switch {
		case use.Gateway == nil:
			continue
		case use.Obstacle != "":
			own.refused = cmp.Or(own.refused, c.whyNoWaypoint(service))
		case len(c.routesPastWaypoint(service)) > 0:
			own.bound, own.exposed = true, append(own.exposed, service)
		default:
			own.bound = true
		}
		byGateway[use.Gateway] = own
	}
	return byGateway
}

// whyNoWaypoint says why a service that is judged as ambient gets no waypoint, or gives "".
func (c checker) whyNoWaypoint(service *manifest.Resource) string {
	if !c.isAmbientService(service) {
		return ""
	}
	switch use := c.Mesh.WaypointUseOf(service.Namespace(), service.Labels()); {
	case use.Name == "":
		return fmt.Sprintf("%s has no waypoint", service)
	case use.Obstacle != "":
		return fmt.Sprintf("%s is not bound to its waypoint: %s", service, use.Obstacle)
	case use.Gateway == nil:
		absent := c.Mesh.Absent(mesh.KubernetesGateway, use.Namespace, use.Name)
		if meant := cmp.Or(absent.Near, absent.Namesake); meant != nil && (absent.Near != nil || c.Mesh.IsWhole()) {
			return fmt.Sprintf("%s asks for the waypoint %s/%s, and the input has only %s", service, use.Namespace, use.Name, meant)
		}
	}
	return ""
}

func (c checker) isAmbientService(service *manifest.Resource) bool {
	if pods := c.Mesh.PodsOf(service); len(pods) > 0 && !c.everywhere {
		return slices.ContainsFunc(pods, c.lacksSidecar)
	}
	return c.isAmbient(service.Namespace())
}

// checkCallers is for an ALLOW or DENY policy that ztunnel can enforce. One that names the waypoint was written for it.
func (c checker) checkCallers(own *policy.Authorization, l loss) {
	r, action, field := own.Resource, own.Action, firstCallerField(own)
	if field == nil {
		return
	}
	for _, w := range l.pods {
		for _, s := range c.Mesh.ServicesOf(w) {
			waypoint := c.Mesh.WaypointOf(s)
			if waypoint == nil || strings.Contains(node.JSON(r.Root()), "/"+waypoint.GatewayName()+`"`) {
				continue
			}
			if !slices.ContainsFunc(policy.Reaching(c.Mesh, mesh.AuthorizationPolicy, waypoint), func(p policy.Attached) bool {
				other := policy.ReadAuthorization(p.Resource)
				return other.Action == action && firstCallerField(other) != nil && c.coversService(p.Resource, s)
			}) {
				c.Report(callerHidden, fn.At(r, field), "%s sees the waypoint %s in place of each caller, and no %s policy for %s tests the callers there", w, waypoint, action, s)
				return
			}
		}
	}
}

func firstCallerField(p *policy.Authorization) *node.Node {
	for _, rule := range p.Rules {
		if len(rule.From) > 0 {
			return node.Key(rule.Node, "from")
		}
		for _, c := range rule.When {
			if c.Attribute.OfPeer() || c.Attribute == policy.SourceIP {
				return c.Name
			}
		}
	}
	return nil
}
