package generator

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"istio.io/istio/pilot/pkg/status"
	"istio.io/istio/pkg/config/schema/gvk"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// statusQueue stands in for the API server, to which istiod would write.
type statusQueue struct {
	mu       sync.Mutex
	cluster  *cluster
	verdicts map[sourceKey][]proxyconfig.Verdict
}

// statuses returns each bad condition that istiod gives the Gateway API's resources.
func (d *istiod) statuses(c *cluster) []proxyconfig.Verdict {
	if len(c.crds) == 0 {
		return nil
	}
	setFlags(d.flags)
	// The controller's own SetStatusWrite gives no way to tell when all is written.
	field := reflect.ValueOf(d.server.Env().GatewayAPIController).Elem().FieldByName("status")
	collections := (*status.StatusCollections)(field.UnsafePointer())
	queue := &statusQueue{cluster: c, verdicts: map[sourceKey][]proxyconfig.Verdict{}}
	for _, handler := range collections.SetQueue(queue) {
		handler.WaitUntilSynced(nil)
	}
	collections.UnsetQueue()
	queue.mu.Lock()
	defer queue.mu.Unlock()
	verdicts := slices.Concat(slices.Collect(maps.Values(queue.verdicts))...)
	slices.SortStableFunc(verdicts, func(a, b proxyconfig.Verdict) int { return cmp.Compare(a.Resource.String(), b.Resource.String()) })
	return verdicts
}

// EnqueueStatusUpdateResource implements status.Queue.
func (q *statusQueue) EnqueueStatusUpdateResource(written any, target status.Resource) {
	kind, _ := gvk.FromGVR(target.GroupVersionResource) // an unknown one matches no resource
	key := sourceKey{mesh.Kind{Group: kind.Group, Name: kind.Kind}, target.Namespace, target.Name}
	r := q.cluster.sources[key]
	if r == nil {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.verdicts[key] = q.read(r, node.From(written))
}

// read takes the conditions of the resource, of its listeners, and of each parent or ancestor.
func (q *statusQueue) read(r *manifest.Resource, written *node.Node) []proxyconfig.Verdict {
	var verdicts []proxyconfig.Verdict
	add := func(at *node.Node, of string, conditions []*node.Node) {
		for _, each := range conditions {
			var condition metav1.Condition
			if node.Decode(each, &condition) != nil || !isBad(condition) {
				continue
			}
			verdicts = append(verdicts, proxyconfig.Verdict{
				Place: fn.At(r, at), Fatal: true,
				Absent:  slices.Contains(absentReasons, condition.Reason) || strings.HasPrefix(condition.Message, "parent service"),
				InSight: condition.Reason == string(gatewayv1.RouteReasonRefNotPermitted) && q.showsTarget(condition.Message),
				Message: fmt.Sprintf("%s gets the status %s=%s (%s): %s", of, condition.Type, condition.Status, condition.Reason, once(condition.Message)),
			})
			return
		}
	}
	for _, listener := range node.Items(written, "listeners") {
		name, own := node.Text(listener, "name"), node.Items(r.Root(), "spec", "listeners")
		if i := slices.IndexFunc(own, func(l *node.Node) bool { return node.Text(l, "name") == name }); i >= 0 {
			add(own[i], "the listener "+name, node.Items(listener, "conditions"))
		}
	}
	for _, parent := range slices.Concat(node.Items(written, "parents"), node.Items(written, "ancestors")) {
		name := cmp.Or(node.Text(parent, "parentRef", "name"), node.Text(parent, "ancestorRef", "name"))
		add(nil, "on "+name+" it", node.Items(parent, "conditions"))
	}
	if verdicts == nil {
		add(nil, "it", node.Items(written, "conditions"))
	}
	return verdicts
}

// refusedTarget matches the namespace and the name that a grant would be for. istiod gives them in either order.
var refusedTarget = regexp.MustCompile(`Ref (\S+)/(\S+) not accessible`)

// showsTarget reports whether the input holds the Service or Secret, or another grant, beside which the ReferenceGrant would be.
func (q *statusQueue) showsTarget(message string) bool {
	found, m := refusedTarget.FindStringSubmatch(message), q.cluster.mesh
	holds := func(namespace, name string) bool {
		isThere := func(r *manifest.Resource) bool { return r.Namespace() == namespace }
		return len(m.Named(mesh.ServiceKind, namespace, name))+len(m.Named(mesh.Kind{Name: "Secret"}, namespace, name)) > 0 ||
			slices.ContainsFunc(m.List(mesh.Kind{Group: gateway.APIGroup, Name: "ReferenceGrant"}), isThere)
	}
	return found != nil && (holds(found[1], found[2]) || holds(found[2], found[1]))
}

// once drops the repeats in a message that istiod has joined from those of several references.
func once(message string) string {
	return strings.Join(slices.Compact(strings.Split(message, "; ")), "; ")
}

// absentReasons can come of a Service, a ReferenceGrant or a Namespace's labels that the input lacks.
var absentReasons = []string{
	string(gatewayv1.RouteReasonBackendNotFound), string(gatewayv1.RouteReasonRefNotPermitted), string(gatewayv1.PolicyReasonTargetNotFound),
	string(gatewayv1.RouteReasonNotAllowedByListeners),
}

// isBad leaves out Programmed, which waits for a load balancer.
func isBad(condition metav1.Condition) bool {
	switch condition.Type {
	case string(gatewayv1.RouteConditionAccepted), string(gatewayv1.RouteConditionResolvedRefs):
		return condition.Status == metav1.ConditionFalse
	case string(gatewayv1.ListenerConditionConflicted), string(gatewayv1.RouteConditionPartiallyInvalid):
		return condition.Status == metav1.ConditionTrue
	}
	return false
}
