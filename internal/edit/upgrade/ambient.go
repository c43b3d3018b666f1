package upgrade

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/changes"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const (
	ztunnel     = "ztunnel"
	useWaypoint = "istio.io/use-waypoint"
)

// runs reports whether some pods run one of Istio's images, with the minor of the oldest, or 0.
func (f *finder) runs(image string) (found bool, oldest istio.Minor) {
	for _, w := range f.Workloads() {
		for _, container := range w.Containers() {
			if name, tag := istio.SplitImage(node.Text(container, "image")); name == image {
				minor := istio.MinorIn(tag)
				found, oldest = true, min(minor, cmp.Or(oldest, minor))
			}
		}
	}
	return found, oldest
}

func (f *finder) isAmbient() bool {
	runsZtunnel, _ := f.runs(ztunnel)
	return runsZtunnel || f.UsesAmbient() || slices.ContainsFunc(f.releases, func(r *release) bool {
		profile := install.ProfileName(r.stated, f.to)
		if r.operator != nil {
			profile += r.operator.Spec.Text("profile")
		}
		return r.chart == settings.Ztunnel || strings.Contains(profile, "ambient") || node.IsTrue(r.get("ambient", "enabled").Node)
	})
}

func (f *finder) hasCNI() bool {
	runsCNI, _ := f.runs("install-cni")
	return runsCNI || len(f.of(settings.CNI)) > 0 || f.isAmbient()
}

func (t *trial) ifAmbient() {
	if t.isAmbient() {
		t.reportWhole()
	}
}

func (t *trial) ifCNI() {
	if t.hasCNI() {
		t.reportWhole()
	}
}

func (t *trial) unusedWaypoints() {
	usedIn := map[string][]string{}
	use := func(labels map[string]string, namespace string) {
		if name := labels[useWaypoint]; name != "" {
			usedIn[name] = append(usedIn[name], cmp.Or(labels[useWaypoint+"-namespace"], namespace))
		}
	}
	for _, r := range t.List(mesh.NamespaceKind) {
		use(r.Labels(), r.Name())
	}
	for _, r := range t.List(mesh.ServiceKind, mesh.ServiceEntry) {
		use(r.Labels(), r.Namespace())
	}
	for _, w := range t.Workloads() {
		use(w.Labels, w.Namespace)
	}
	for _, r := range t.Select(mesh.KubernetesGateway) {
		isOwn := func(namespace string) bool { return match.SameNamespace(namespace, r.Namespace()).Possible() }
		if gateway.ClassOf(r) != gateway.WaypointClass || slices.ContainsFunc(usedIn[r.Name()], isOwn) {
			continue
		}
		const fact = "no traffic passes this waypoint or its policies, since nothing names it"
		namespaces := t.Named(mesh.NamespaceKind, "", r.Namespace())
		if len(namespaces) == 0 {
			t.reportUndecided(fn.At(r, nil), fact+", unless its Namespace, which is not in the input, does")
			continue
		}
		impact := t.report(fn.Error, fn.At(r, nil), fact)
		// A waypoint for one service account served only some of the namespace's pods.
		if ns := namespaces[0]; r.Annotation("istio.io/for-service-account") == "" && ns.Labels()[useWaypoint] == "" {
			impact.fix(in(ns, ns.Root()), SetBelow, r.Name(), "metadata", "labels", useWaypoint)
		}
	}
}

// namedAfterRelease returns the ztunnel releases whose name would be that of their resources.
func (t *trial) namedAfterRelease() []*release {
	return slices.DeleteFunc(t.helmReleases(settings.Ztunnel), func(r *release) bool {
		return r.helm.Release.Name == ztunnel || r.helm.Release.Chart != ztunnel || r.text("resourceName") != ""
	})
}

// trustsZtunnel reports whether the user has some istiod trust a ztunnel of that name. The flag wins over the value.
func (f *finder) trustsZtunnel(name string) bool {
	return slices.ContainsFunc(f.of(settings.Istiod), func(r *release) bool {
		accounts := cmp.Or(r.text(changes.IstiodFlag("CA_TRUSTED_NODE_ACCOUNTS", "").Keys...), "/"+r.text("trustedZtunnelName"))
		return slices.ContainsFunc(commaList(accounts), func(account string) bool { return strings.HasSuffix(account, "/"+name) })
	})
}

// reportUntrusted takes the name that istiod trusts.
func (t *trial) reportUntrusted(r *release, trusted, fact string) {
	if r.isPartial() {
		t.reportRelease(fn.Warning, r, "%s, unless values that the input lacks set resourceName", fact).Undecided = true
		return
	}
	t.reportRelease(fn.Error, r, "%s", fact).pin(r, node.String(trusted), "resourceName")
}

func (t *trial) ztunnelTakesReleaseName() {
	t.minors &= t.change.Lasts
	for _, r := range t.namedAfterRelease() {
		if name := r.helm.Release.Name; t.minors != 0 && !t.trustsZtunnel(name) {
			t.reportUntrusted(r, ztunnel, "ztunnel runs as "+name+", which istiod does not trust, so ambient pods get no certificates")
		}
	}
}

func (t *trial) ztunnelLosesReleaseName() {
	for _, r := range t.namedAfterRelease() {
		switch name := r.helm.Release.Name; {
		case r.minor != t.change.Minor-1:
		case t.trustsZtunnel(name) && !t.trustsZtunnel(ztunnel):
			t.reportUntrusted(r, name, "ztunnel no longer runs as "+name+", the only name that istiod trusts")
		default:
			t.reportRelease(fn.Warning, r, "the DaemonSet %s is replaced by one named ztunnel, which drops connections on every node at once", name)
		}
	}
}

func (t *trial) ambientPassthrough() {
	entries := t.passthroughEntries()
	if len(entries) == 0 || !t.isAmbient() {
		return
	}
	for _, r := range entries {
		t.report(fn.Warning, fn.At(r, node.Get(r.Peek(), "spec", "resolution")),
			"a ztunnel that is not upgraded yet refuses changes of this ServiceEntry")
	}
}

func (t *trial) dryRunPolicies() {
	const flag = "AMBIENT_ENABLE_DRY_RUN_AUTHORIZATION_POLICY"
	// An image's tag wins over its chart's version.
	_, minor := t.runs(ztunnel)
	for _, r := range t.of(settings.Ztunnel) {
		minor = min(cmp.Or(minor, istio.Newest), cmp.Or(istio.MinorIn(node.Text(r.ownOrGlobal("tag").Node)), r.minor))
	}
	if cmp.Or(minor, t.from) >= t.change.Minor || !t.turnsOn(flag) {
		return
	}
	for _, r := range t.Select(mesh.AuthorizationPolicy) {
		const fact = "istiod sends this dry-run policy to ztunnel, which enforces it until it is upgraded too"
		switch {
		case !policy.IsDryRun(r) || len(policy.AttachmentOf(t.Mesh, r).Targets) > 0:
		case t.isAmbient():
			t.report(fn.Error, fn.At(r, nil), fact)
		default:
			t.reportUndecided(fn.At(r, nil), fact+", if the cluster runs one")
		}
	}
}

func (t *trial) excludedAmbient() {
	const key = "excludeNamespaces"
	const fact = "the pods of the excluded namespace %s leave the ambient mesh, so no policy holds for them"
	selectors := lists.FlatMap(t.of(settings.CNI), func(r *release) []*node.Node { return node.Items(r.get("ambient", "enablementSelectors").Node) })
	// mayEnroll is for a namespace of which the input has only contents, and for one that the user's own selectors do not rule out.
	mayEnroll := func(name string) bool {
		ns := t.Namespace(name)
		if !ns.Known {
			return name != install.DefaultNamespace && !slices.Contains(install.SystemNamespaces, name) && t.isAmbient() &&
				slices.ContainsFunc(t.Input(), func(r *manifest.Resource) bool { return r.Namespace() == name })
		}
		return slices.ContainsFunc(selectors, func(s *node.Node) bool {
			own := node.Get(s, "namespaceSelector")
			return own != nil && ns.SelectedBy(own, name) == match.Yes
		})
	}
	check := func(at fn.Place, namespaces []string) {
		for _, name := range namespaces {
			isAmbient := func(w *mesh.Workload) bool { return w.Namespace == name && w.Ambient == match.Yes }
			switch {
			case name == "":
			case t.Namespace(name).Ambient() || slices.ContainsFunc(t.WorkloadsSelectedBy(name, nil), isAmbient):
				t.report(fn.Error, at, fact, name).Setting = key
			case t.from < t.change.Minor && mayEnroll(name):
				t.reportUndecided(at, fact+", if they are in it now", name)
			}
		}
	}
	rendered := t.Named(mesh.ConfigMap, "", "istio-cni-config")
	for _, r := range t.of(settings.CNI) {
		if s := r.get(key); s.Stated() {
			check(fn.AtSetting(s), node.Texts(s.Node))
			rendered = nil
		} else if len(rendered) == 0 && !r.isPartial() {
			check(r.place(), node.Texts(settings.CNI.Defaults(t.to), key))
		}
	}
	for _, r := range rendered {
		list := node.Get(r.Peek(), "data", "EXCLUDE_NAMESPACES")
		check(fn.At(r, list), strings.Split(node.Text(list), ","))
	}
}
