package retargetistiod

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const (
	rbacGroup      = "rbac.authorization.k8s.io"
	serviceAccount = "ServiceAccount"
)

var subjectMisdirected = rules.Add(fn.Rule{
	Code: "istiod-subject-misdirected", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "istiod's rights go to an account that istiod does not run as.",
	Effect:   "istiod cannot read the cluster, and whoever owns the other namespace can.",
	Advice:   "Run `meshpatch run retarget-istiod`, which binds istiod's own account.",
	Symptoms: []string{`User \\?"system:serviceaccount:[-a-z0-9]+:istiod[-a-z0-9]*\\?" cannot (list|watch|get)`},
})

var bindingDisturbed = rules.Add(fn.Rule{
	Code: "istiod-binding-disturbed", Severity: fn.Warning,
	Summary: "The move breaks a binding to one of istiod's roles.",
	Effect:  "The API server refuses a change of `roleRef`, and a RoleBinding grants nothing but a Role of its own namespace.",
	Advice:  "Recreate the binding, or give it a role of its own.",
})

var ztunnelAssumed = rules.Add(fn.Rule{
	Code: "istiod-ztunnel-assumed", Severity: fn.Warning,
	Summary: "A ztunnel that stays in the old namespace will get no certificates.",
	Effect:  "istiod now trusts the ztunnel account in its own namespace, which may ask for any workload's certificate. The input does not show where ztunnel runs.",
	Advice:  "Install ztunnel beside istiod. To keep it where it is, add its manifests to the input.",
})

// sharedAccounts serve every revision in a namespace.
var sharedAccounts = []string{"istio-reader-service-account", "istiod-service-account"}

func isBinding(id manifest.Identity) bool {
	return (id.Kind == "RoleBinding" || id.Kind == "ClusterRoleBinding") && id.Group() == rbacGroup
}

func (t *repair) retargetBindings() {
	accounts := t.objectsOf(serviceAccount)
	for _, r := range selectMentioning(t.Set, isBinding, istiodName, "istio-reader") {
		t.followRole(r)
		for _, subject := range node.Items(r.Root(), "subjects") {
			if node.Text(subject, "kind") != serviceAccount {
				continue
			}
			old := object{serviceAccount, cmp.Or(node.Text(subject, "namespace"), t.home(r)), node.Text(subject, "name")}
			to, ok := t.moves.destination(old)
			if !ok && !accounts[old] {
				to, ok = t.followAccount(r, old)
			}
			if ok && to != old {
				t.Report(subjectMisdirected, fn.At(r, subject), "this binds %s, but the control plane's account is %s/%s",
					old, to.namespace, to.name).Changed("bound that one")
				node.SetString(subject, "name", to.name)
				node.SetString(subject, "namespace", to.namespace)
			}
		}
	}
}

// followAccount is for an account that the input lacks. A binding of the user's own may be meant for
// another mesh, so it changes only if other references have left that namespace too.
func (t *repair) followAccount(binding *manifest.Resource, old object) (object, bool) {
	if slices.Contains(sharedAccounts, old.name) {
		return object{serviceAccount, t.to.namespace, old.name}, t.former[old.namespace] && !t.keepsAnotherPlane(old.namespace)
	}
	if !t.former[old.namespace] && binding.Labels()["app"] != istiodName {
		return old, false
	}
	// The charts give istiod's account the name of its Service.
	to, ok := t.follow(service{old.namespace, old.name})
	return object{serviceAccount, to.namespace, to.name}, ok
}

func (t *repair) followRole(binding *manifest.Resource) {
	ref := node.Get(binding.Root(), "roleRef")
	role := object{kind: node.Text(ref, "kind"), name: node.Text(ref, "name")}
	if role.kind == "Role" {
		role.namespace = t.home(binding)
	}
	roleTo, roleMoves := t.moves.destination(role)
	bindingTo, bindingMoves := t.moves.destination(t.objectOf(binding))
	switch {
	case role.kind == "Role" && roleMoves && !bindingMoves && roleTo.namespace != role.namespace:
		t.Report(bindingDisturbed, fn.At(binding, ref), "this grants %s, which moves to %s, so it will grant nothing", role, roleTo.namespace)
		return
	case role.kind == "Role" && !roleMoves && bindingTo.namespace != role.namespace:
		t.Report(bindingDisturbed, fn.At(binding, ref), "this binding moves to %s without %s, and will grant a Role of that name there", bindingTo.namespace, role)
	case !bindingMoves && roleTo.name != role.name:
		t.Report(bindingDisturbed, fn.At(binding, ref), "this grants %s, which is renamed; roleRef cannot be updated, so replace this binding when you apply it", role)
	}
	if roleMoves {
		t.set(binding, node.Get(ref, "name"), roleTo.name)
	}
}

// retargetTrustedNodes changes the ztunnel that istiod trusts, which the charts assume beside istiod,
// unless the input shows that it stays where it was.
func (t *repair) retargetTrustedNodes() {
	if len(t.renderedFor) == 0 {
		return
	}
	present := t.objectsOf(serviceAccount, "DaemonSet")
	ambient := slices.ContainsFunc(t.istiodPod().env("PILOT_ENABLE_AMBIENT"), func(n *node.Node) bool { return n.Value == "true" })
	runs := func(namespace, name string) bool {
		return present[object{serviceAccount, namespace, name}] || present[object{"DaemonSet", namespace, name}]
	}
	for _, value := range t.istiodPod().env("CA_TRUSTED_NODE_ACCOUNTS") {
		trusted := strings.Split(value.Value, ",")
		for i, account := range trusted {
			namespace, name, _ := strings.Cut(account, "/")
			if !t.renderedFor[namespace] || runs(namespace, name) {
				continue
			}
			if trusted[i] = t.to.namespace + "/" + name; ambient && !runs(t.to.namespace, name) {
				t.Report(ztunnelAssumed, fn.At(t.source.resource, value), "istiod will trust %s and no longer %s; if ztunnel runs there and stays, add it to the input", trusted[i], account)
			}
		}
		t.set(t.source.resource, value, strings.Join(trusted, ","))
	}
}

// objectsOf returns the input's resources of some kinds.
func (t *repair) objectsOf(kinds ...string) map[object]bool {
	resources := lists.Filter(t.All(), func(r *manifest.Resource) bool { return slices.Contains(kinds, r.Kind()) })
	return lists.Set(lists.Map(resources, t.objectOf))
}
