package replaceenvoyfilters

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/edit/setting"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var meshConfigMissing = rules.Add(fn.Rule{
	Code: "replacement-needs-provider", Severity: fn.Warning,
	Summary: "A patch stays, because its replacement needs an extension provider and the mesh config is not in the input.",
	Effect:  "Nothing changes. Without its provider a CUSTOM policy would deny every request, and a Telemetry would log nothing.",
	Advice:  "Add the printed provider to the mesh config. Then give meshpatch the `istio` ConfigMap, in the input or with `--live`.",
})

var providerAdded = rules.Add(fn.Rule{
	Code: "provider-added", Severity: fn.Info,
	Summary: "An extension provider was added to the mesh config.",
})

// provider is an item of the mesh config's extensionProviders.
type provider struct {
	// kind is the key of the settings, such as envoyExtAuthzHttp.
	kind     string
	settings *node.Node
	// name is the scalar by which the resources refer to it. It is filled in last.
	name *node.Node
	// configMissing is true if some revision's mesh config lacks the provider and cannot be edited.
	configMissing bool
}

func (v *provider) reference() *node.Node {
	v.name = node.String("unnamed")
	return node.Map(node.Entry("name", v.name))
}

func (v *provider) item() *node.Node {
	return node.Map(node.Entry("name", node.String(v.name.Value)), node.Entry(v.kind, node.Detach(v.settings)))
}

// nameIn returns the name under which a mesh config already has these settings, or "".
func (v *provider) nameIn(config *install.Config) string {
	same := lists.First(config.ExtensionProviders(), func(item *node.Node) bool { return node.Equal(node.Get(item, v.kind), v.settings) })
	return node.Text(same, "name")
}

// nameProvider names the provider. Every revision gets it, so that the pods can move between them.
func (p *plan) nameProvider() {
	configs, v := p.view.Configs(), p.provider
	p.checkRevisions(configs)
	if names := lists.Distinct(lists.Map(configs, v.nameIn)); len(names) == 1 && names[0] != "" {
		node.SetText(v.name, names[0])
		return
	}
	v.configMissing = len(configs) == 0 || slices.ContainsFunc(configs, func(c *install.Config) bool { return !p.view.InInput(c.Holder("extensionProviders")) })
	node.SetText(v.name, freeName(strings.ReplaceAll(p.patch.Resource.Name(), ".", "-"), func(name string) bool {
		_, exists := p.view.ExtensionProvider(name)
		return exists == match.Yes
	}))
}

// checkRevisions is for pods whose istiod may read a mesh config that is not in the input.
func (p *plan) checkRevisions(configs []*install.Config) {
	for _, w := range p.workloads() {
		revision := p.view.RevisionOf(w)
		if len(configs) > 0 && revision != "" && !slices.ContainsFunc(configs, func(c *install.Config) bool { return c.Revision == revision }) {
			p.differs(unseenRevision, "%s asks for the revision %s, whose mesh config is not in the input; unless that is a tag for one that is, its istiod would lack the provider", describe(w), revision)
		}
	}
}

// addProvider edits the mesh configs that lack the provider. It names it again, as another plan may have added one.
func (p *plan) addProvider() {
	p.nameProvider()
	for _, config := range p.view.Configs() {
		if p.provider.nameIn(config) == p.provider.name.Value {
			continue
		}
		holder := config.Holder("extensionProviders")
		if err := addToMeshConfig(config, p.provider.item()); err != nil {
			p.pass.Report(fn.Malformed, fn.At(holder, nil), "cannot add an extension provider to the mesh config: %v", err)
			return
		}
		p.pass.Report(providerAdded, fn.At(holder, nil), "added the extension provider %s", p.provider.name.Value)
		p.view = p.readMesh()
	}
}

func addToMeshConfig(config *install.Config, item *node.Node) error {
	items := []*node.Node{item}
	add := func(root *node.Node, keys ...string) error {
		list, err := node.EnsureList(root, keys...)
		if err == nil {
			node.Append(list, items...)
		}
		return err
	}
	if config.Source == nil {
		if list := config.Setting("extensionProviders"); list.Stated() && node.IsList(list.Node) {
			node.Append(list.Node, item)
			return nil
		}
		// A new list replaces that of the profile, so it starts with those items.
		items = append(node.Items(node.Detach(config.Get("extensionProviders"))), item)
		return add(config.Resource.Root(), "spec", "meshConfig", "extensionProviders")
	}
	return setting.InString(config.Source, func(root *node.Node) error { return add(root, "extensionProviders") })
}

func (p *plan) reportMeshConfigMissing(at fn.Place) {
	snippet, _ := manifest.EditText("", func(root *node.Node) error { // Any tree can be written as new text.
		node.Set(root, "extensionProviders", node.List(p.provider.item()))
		return nil
	})
	p.pass.Report(meshConfigMissing, at, "the %s stays, because %s needs a provider in the mesh config, which is not in the input; "+
		"add this to the mesh config, and then give that with -f or --live:\n%s", p.purpose.what, p.purpose.api, strings.TrimSpace(snippet))
}
