package edge

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var gatewaysChosen = fn.SharedRules.Add(fn.Rule{
	Code: "filter-gateways-chosen", Severity: fn.Info,
	Summary: "Only the listed gateways get the filter.",
	Advice:  "To cover a gateway that was left out, list its `NAMESPACE/NAME` beside `all`.",
})

// Choose returns the pods of each gateway that a config's fields gateways and gateway stand for.
// After an error finding it returns none.
func (l *Locator) Choose(names []string, wanted *Gateway, addresses route.Addresses) []*Pods {
	wanted = cmp.Or(wanted, &Gateway{})
	if len(names) == 0 {
		if pods := l.locate(wanted, addresses); pods != nil {
			return []*Pods{pods}
		}
		return nil
	}
	var found []*gateway.Gateway
	for _, name := range names {
		if name == All {
			found = append(found, l.ingress()...)
		} else if namespace, short, _ := strings.Cut(name, "/"); len(l.pass.Mesh.GatewaysNamed(namespace, short)) > 0 {
			found = append(found, l.pass.Mesh.GatewaysNamed(namespace, short)...)
		} else {
			l.reportNameUnknown(name)
		}
	}
	if len(found) == 0 && !l.pass.Failed() {
		l.pass.Report(gatewayUnknown, fn.Place{}, "gateways=all finds no ingress gateway in the input%s; name the gateway in gateways, "+
			"or add its Gateway, Service or Deployment to the input or to --live", l.leftOut(nil)).Absent()
	}
	chosen := gateway.Covering(found)
	if slices.Contains(names, All) && !l.pass.Failed() {
		l.pass.Report(gatewaysChosen, fn.Place{}, "gateways=all selects %s%s", titles(chosen), l.leftOut(chosen))
	}
	var all []*Pods
	taken := map[[2]string]int{}
	for _, g := range chosen {
		if pods := l.podsOf(g, &Gateway{Priority: wanted.Priority}); pods != nil {
			pods.suffix = "-" + strings.ReplaceAll(strings.TrimPrefix(g.Title(), pods.namespace+"/"), "/", "-")
			key := [2]string{pods.namespace, pods.suffix}
			if taken[key]++; taken[key] > 1 {
				pods.suffix += "." + strconv.Itoa(taken[key])
			}
			all = append(all, pods)
		}
	}
	if l.pass.Failed() {
		return nil
	}
	return all
}

// RefuseSharedPods is for a change that must not be made twice: it looks for pods that two of the gateways select.
func RefuseSharedPods(pass *fn.Pass, gateways []*Pods) {
	reachedBy := map[*node.Node]*Pods{}
	for _, p := range gateways {
		for _, w := range p.selected {
			if earlier := reachedBy[w.Pod]; earlier != nil && earlier != p && w.Pod != nil {
				pass.Report(gatewayUnknown, fn.At(w.Resource, nil),
					"these pods would add each header twice, as both %s and %s select them; list one of the two in gateways", earlier.Title, p.Title)
				return
			}
			reachedBy[w.Pod] = p
		}
	}
}

// ingress returns the gateways that All stands for, and reports those that it should and cannot.
func (l *Locator) ingress() []*gateway.Gateway {
	m := l.pass.Mesh
	for _, r := range m.Select(mesh.KubernetesGateway) {
		if spec := node.Get(r.Root(), "spec"); m.IsIstios(r) && gateway.ClassOf(r) != gateway.WaypointClass && len(m.GatewaysOf(r)) == 0 {
			l.pass.Report(selectorUnmatched, fn.At(r, node.Get(spec, "addresses")),
				"this Gateway gets no filter, since the Service that its addresses name is not in the input; add that Service to the input or to --live")
		}
	}
	return gateway.Ingress(slices.Concat(m.Gateways(), l.unseen()))
}

// leftOut names, for the end of a sentence, the gateways whose pods the chosen ones do not take in.
func (l *Locator) leftOut(chosen []*gateway.Gateway) string {
	var others []string
	for _, g := range gateway.Covering(slices.Concat(chosen, l.pass.Mesh.Gateways(), l.unseen())) {
		if g.Role != gateway.RoleIngress && !slices.Contains(chosen, g) {
			others = append(others, g.Title()+" ("+string(g.Role)+")")
		}
	}
	for _, r := range l.pass.Mesh.Select(mesh.KubernetesGateway) {
		// Without its GatewayClass, the input does not show whether istiod serves it.
		class := gateway.ClassOf(r)
		known := len(l.pass.Mesh.Named(mesh.GatewayClass, "", class)) > 0
		if !known && !l.pass.Mesh.IsIstios(r) && len(l.pass.Mesh.GatewaysOf(r)) == 0 {
			others = append(others, strings.TrimPrefix(r.Namespace()+"/"+r.Name(), "/")+" (its GatewayClass "+class+" is not in the input)")
		}
	}
	if len(others) == 0 {
		return ""
	}
	return ", and leaves out " + strings.Join(others, ", ")
}

func (l *Locator) reportNameUnknown(name string) {
	known := "it holds no gateway at all"
	if all := slices.Concat(l.pass.Mesh.Gateways(), l.unseen()); len(all) > 0 {
		known = "it holds " + titles(all)
	}
	l.pass.Report(gatewayUnknown, fn.Place{}, "the input holds no Gateway, Service or Deployment of an Istio gateway named %s (%s); "+
		"correct the name, or add the gateway to the input or to --live", name, known).Absent()
}

func titles(gateways []*gateway.Gateway) string {
	return strings.Join(lists.Distinct(lists.Map(gateways, (*gateway.Gateway).Title)), ", ")
}
