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
		for _, service := range c.servicesOf(a, ref) {
			if why := c.whyNoWaypoint(service); why != "" && ref.IsService() && c.Mesh.Namespace(service.Namespace()).Known {
				c.Report(rule, fn.At(a.Resource, a.Field()), "nothing enforces this, because %s", why)
			} else if why == "" && c.checkIngress(rule, a, service) {
				return
			}
		}
		if found := c.Mesh.Named(ref.Kind, a.Namespace, ref.Name); ref.Kind == mesh.KubernetesGateway && len(found) > 0 {
			g := found[len(found)-1]
			if why := c.askers().refused[g]; why != "" && !c.askers().serves[g] {
				c.Report(rule, fn.At(a.Resource, a.Field()), "nothing enforces this, because %s", why)
			}
		}
	}
}

// askers is the services of the mesh, by the Gateway of the waypoint that they ask for.
type askers struct {
	serves map[*manifest.Resource]bool
	// exposed holds those that are bound, and that an ingress gateway may reach past the waypoint.
	exposed map[*manifest.Resource][]*manifest.Resource
	// refused says why the first that is not bound is not.
	refused map[*manifest.Resource]string
}

func (c checker) readAskers() askers {
	all := askers{map[*manifest.Resource]bool{}, map[*manifest.Resource][]*manifest.Resource{}, map[*manifest.Resource]string{}}
	for _, service := range c.Mesh.List(mesh.ServiceKind, mesh.ServiceEntry) {
		use := c.Mesh.WaypointUseOf(service.Namespace(), service.Labels())
		if use.Gateway != nil && use.Obstacle == "" {
			all.serves[use.Gateway] = true
			if len(c.routesPastWaypoint(service)) > 0 {
				all.exposed[use.Gateway] = append(all.exposed[use.Gateway], service)
			}
		} else if use.Gateway != nil {
			all.refused[use.Gateway] = cmp.Or(all.refused[use.Gateway], c.whyNoWaypoint(service))
		}
	}
	return all
}

// servicesOf returns the service that a reference names, or the exposed ones of the waypoint that it names.
func (c checker) servicesOf(a *policy.Attachment, ref policy.TargetRef) []*manifest.Resource {
	found := c.Mesh.Named(ref.Kind, a.Namespace, ref.Name)
	if ref.IsService() || len(found) == 0 {
		return found
	}
	return c.askers().exposed[found[len(found)-1]]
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
	if selector := node.TextMap(service.Root(), "spec", "selector"); len(selector) > 0 && mesh.KindOf(service) == mesh.ServiceKind && !c.everywhere {
		if pods := c.Mesh.WorkloadsSelectedBy(service.Namespace(), selector); len(pods) > 0 {
			return slices.ContainsFunc(pods, c.lacksSidecar)
		}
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
			waypoint := c.Mesh.WaypointOf(s.Resource)
			if waypoint == nil || strings.Contains(node.JSON(r.Root()), "/"+waypoint.GatewayName()+`"`) {
				continue
			}
			if !slices.ContainsFunc(policy.Reaching(c.Mesh, mesh.AuthorizationPolicy, waypoint), func(p policy.Attached) bool {
				other := policy.ReadAuthorization(p.Resource)
				return other.Action == action && firstCallerField(other) != nil && c.coversService(p.Resource, s)
			}) {
				c.Report(callerHidden, fn.At(r, field), "%s sees the waypoint %s in place of each caller, and no %s policy for %s tests the callers there", w, waypoint, action, s.Resource)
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
