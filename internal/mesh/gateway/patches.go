package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// patch is a change that Istio makes to a gateway's Service last, over all that this package reads.
type patch struct {
	// path is the field of the Service, with dots, and source the place that changes it.
	path, source string
}

func (p patch) String() string { return "the patch of " + p.path + " " + p.source }

// touches reports whether the patch changes field, a part of it or a parent.
func (p patch) touches(field string) bool {
	return strings.HasPrefix(p.path, field) || strings.HasPrefix(field, p.path+".")
}

// PortPatch describes a patch after which the names and numbers in Ports may be wrong.
func (g *Gateway) PortPatch() (fmt.Stringer, bool) {
	return lists.Find(g.patches, func(p patch) bool { return p.touches("spec.ports") && !strings.HasSuffix(p.path, ".nodePort") })
}

// annotationPatch goes by the end of the key, since a path escapes the dots before it in several ways.
func (g *Gateway) annotationPatch(key string) (patch, bool) {
	const field = "metadata.annotations"
	_, name, _ := strings.Cut(key, "/")
	return lists.Find(g.patches, func(p patch) bool {
		return p.touches(field) && (len(p.path) <= len(field) || strings.Contains(p.path, name))
	})
}

// overlayPatches returns what an IstioOperator's entry does to the Service of that name.
func overlayPatches(entry *node.Node, name string) []patch {
	var patches []patch
	for _, overlay := range node.Items(entry, "k8s", "overlays") {
		if strings.EqualFold(node.Text(overlay, "kind"), "Service") && node.Text(overlay, "name") == name {
			for _, each := range node.Items(overlay, "patches") {
				patches = append(patches, patch{node.Text(each, "path"), "under k8s.overlays"})
			}
		}
	}
	return patches
}

// applyParameters reads the ConfigMap whose key "service" istiod merges into the Service of a Gateway.
func (g *Gateway) applyParameters(configMap *manifest.Resource) {
	service, err := manifest.ParseText(node.Text(configMap.Root(), "data", "service"))
	if err != nil {
		return // istiod cannot read it either, and deploys nothing
	}
	source := "in " + configMap.String()
	for key := range node.Fields(service, "metadata", "annotations") {
		g.patches = append(g.patches, patch{"metadata.annotations." + key, source})
	}
	g.Type = cmp.Or(node.Text(service, "spec", "type"), g.Type)
	if slices.ContainsFunc(node.Items(service, "spec", "ports"), func(item *node.Node) bool { return node.Get(item, "$patch") != nil }) {
		g.patches = append(g.patches, patch{"spec.ports", source})
	}
	for _, port := range PortsOf(service, nil) {
		i := slices.IndexFunc(g.Ports, func(p Port) bool { return p.Number == port.Number })
		if i < 0 {
			g.Ports = append(g.Ports, port)
			continue
		}
		// istiod sets no node port or other target, so the name is all that the patch can inherit.
		port.Name = cmp.Or(port.Name, g.Ports[i].Name)
		g.Ports[i] = port
	}
}
