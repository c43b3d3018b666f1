package upgradeistio

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/edit/setting"
	"meshpatch.dev/meshpatch/internal/edit/upgrade"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/changes"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

var versionSet = rules.Add(fn.Rule{
	Code: "upgrade-version-set", Severity: fn.Info,
	Summary: "A chart's version or an image's tag is now that of the new Istio.",
})

func (j *job) setVersions() {
	j.readImages()
	for _, c := range j.charts {
		j.setChartVersion(c)
		j.setPatchedImages(c)
		for _, layer := range c.Release.Layers {
			j.setTags(layer, layer.Root, "", true)
		}
		if !c.Complete() && j.moves && c.Name != settings.Base && c.Name != settings.Gateway {
			j.Report(noted, fn.AtVersion(c.Release), "the input lacks %s; if that sets a tag, give it %s", c.Release.Missing[0], j.Version)
		}
	}
	for _, o := range j.operators {
		for _, file := range o.Files {
			if j.Holds(file) {
				j.setTags(values.Layer{Resource: file, Root: file.Root()}, node.Get(file.Root(), "spec"), "", true)
			}
		}
		if o.InstallsIstiod() && j.Holds(o.Files[0]) && j.from != j.to {
			j.Report(manualStep, fn.At(o.Files[0], nil), "apply it with istioctl %s, which brings that version's charts", j.Version)
		}
	}
	if len(j.istiods)+len(j.charts)+len(j.operators) == 0 && j.from != j.to {
		j.Report(manualStep, fn.Place{}, "the input does not declare the install; give it %s where it is declared", j.Version)
	}
	isOutput := false
	for _, in := range j.istiods {
		if r := in.Resource; in.Rendered() && r.Implied() == nil && in.Chart == nil && istio.Compare(in.Version, j.Version) < 0 {
			if isOutput = true; !j.isRunApart(r) {
				j.Report(manualStep, fn.At(r, nil),
					"this is the output of istioctl or Helm for %s; render it again with %s in the same change, or the cluster stays on %[1]s",
					in.Version, j.Version)
			}
		}
	}
	// No proxy may be ahead of istiod.
	if !isOutput {
		j.setProxyImages()
	}
}

func (j *job) setProxyImages() {
	words := []string{"proxyv2", "istioctl", proxyContainer, proxyImageKey}
	rendersChart := slices.ContainsFunc(j.Mesh.Charts(), func(c *install.Chart) bool { return c.Release.Rendered })
	for _, r := range j.All() {
		if r.Implied() != nil || !slices.ContainsFunc(words, r.Mentions) || rendersChart && upgrade.IsChartOutput(r) {
			continue
		}
		if patch := upgrade.GatewayPatch(r); patch.Stated() && j.Revision == "" {
			j.setTagsInText(patch)
		}
		if !j.isOwnProxy(r) {
			continue
		}
		node.Walk(r.Root(), func(n *node.Node) {
			if podImage.MatchString(n.Value) || slices.Contains(j.images, repositoryOf(n.Value)) {
				j.setTags(values.Layer{Resource: r, Root: r.Root()}, n, "", false)
			}
		})
	}
}

// isOwnProxy leaves out the pods of another revision.
func (j *job) isOwnProxy(r *manifest.Resource) bool {
	w := lists.First(j.Mesh.Workloads(), func(w *mesh.Workload) bool { return w.Resource == r })
	return w != nil && (j.Revision == "" || slices.Contains(j.istiods, j.Mesh.InstallServing(w)))
}

const pinnedImage = "a digest pins this image; give it that of %s"

var patchedImage = regexp.MustCompile(`/(?:istio-)?(?:proxyv2|pilot|install-cni|ztunnel):(\w[\w.-]*)`)

// setPatchedImages sees to it that no post-renderer holds an image back.
func (j *job) setPatchedImages(c *install.Chart) {
	for _, entry := range c.Release.Images {
		name, tag := node.Text(entry.Node, "name"), node.Get(entry.Node, "newTag")
		if !j.mayBeIstios(name) {
			name = node.Text(entry.Node, "newName")
		}
		if !j.mayBeIstios(name) || j.spares(values.Setting{Layer: entry.Layer, Node: tag}, name, node.Text(tag)) {
			continue
		}
		if node.Get(entry.Node, "digest") != nil && j.from != j.to {
			j.Report(manualStep, fn.AtSetting(entry), pinnedImage, j.Version)
		} else if tag != nil {
			j.setTags(entry.Layer, tag, "tag", true)
		}
	}
	for _, renderer := range c.Release.PostRenderers {
		found := patchedImage.FindStringSubmatch(node.JSON(node.Get(renderer.Node, "patches")))
		switch at := fn.At(renderer.Resource, nil); {
		case found == nil:
		case istio.MinorIn(found[1]) == 0 && j.moves:
			j.Report(manualStep, at, "a patch names an image at %s; if it is a copy of Istio's, see that it gets %s", found[1], j.Version)
		case istio.MinorIn(found[1]) != 0 && istio.Compare(found[1], j.Version) < 0:
			j.Report(manualStep, at, "a patch names an image of Istio %s; see that it gets %s", found[1], j.Version)
		}
	}
}

// followRevision moves what names a revision that the Sail operator names after its version.
func (j *job) followRevision(old, successor string) {
	rename := func(layer values.Layer) {
		node.Walk(layer.Root, func(n *node.Node) {
			if node.IsScalar(n) && n.Value == old {
				node.SetText(n, successor)
				j.Report(remedied, fn.AtSetting(values.Setting{Layer: layer, Node: n}), "this names the revision %s", old).Changed("it is now %s", successor)
			}
		})
	}
	for _, c := range j.charts {
		for _, layer := range c.Release.Layers {
			if layer.Resource != nil {
				rename(layer)
			}
		}
	}
	for _, r := range j.All() {
		if r.Implied() == nil && r.Mentions(old) {
			rename(values.Layer{Resource: r, Root: r.Root()})
		}
	}
}

func (j *job) setChartVersion(c *install.Chart) {
	r := c.Release
	at, isCopy := r.VersionAt, r.Dir != "" && filepath.Dir(r.VersionAt.File) == r.Dir
	written := node.Text(at.Node)
	wanted := j.chartVersion(written)
	switch {
	case c.Version != "" && istio.Compare(c.Version, j.Version) > 0 || wanted == written && !isCopy:
	case isCopy && istio.Compare(written, j.Version) < 0:
		j.Report(manualStep, fn.AtVersion(c.Release),
			"this is a copy of the %s chart at %s; replace it with %s, as with helm pull --untar", c.Name, written, j.Version)
	case isCopy:
	case !at.Stated() || strings.ContainsAny(written, "{$"):
		j.Report(manualStep, fn.AtVersion(c.Release), "the input does not state the version of the %s chart; see that it gets %s", c.Name, j.Version)
	case node.Get(at.Resource.Root(), "spec", "ref", "digest") != nil:
		j.Report(undecided, fn.AtVersion(c.Release),
			"a digest pins the %s chart, whatever its tag; remove it for the upgrade, and then pin that of %s", c.Name, j.Version)
	default:
		j.set(at, wanted, "the "+string(c.Name)+" chart")
		if node.Text(r.Resource.Root(), "spec", "updateStrategy", "type") == "RevisionBased" {
			j.Report(manualStep, fn.AtVersion(c.Release), "the operator starts a new revision; restart the pods, after which it removes %s", c.Revision())
			j.followRevision(c.Revision(), r.Resource.Name()+"-"+strings.ReplaceAll(wanted, ".", "-"))
		}
		if r.Repository == "" && r.Deployer != install.Sail && j.from < changes.FirstMoved && j.to >= changes.FirstMoved {
			j.Report(noted, fn.AtVersion(c.Release), "the input does not show where this chart comes from; the locations that Istio has retired lack %s", j.to)
		}
		if r.Locked || r.Parent != nil && r.Rendered {
			j.Report(manualStep, fn.At(r.Resource, nil), `run "helm dependency update" here, which brings the lock file and charts/ up to date`)
		}
	}
}

var (
	// oneMinor matches a version, or a range within one minor, such as v1.30.2, ~1.30.2, 1.30.x or v1.30-latest.
	oneMinor = regexp.MustCompile(`^([~^=]?\s*v?)1\.\d+(?:(\.\d+)(?:-(?:alpha|beta|rc)\.\d+)?)?((?:\.[xX*]|-[\w.-]+)?)$`)
	between  = regexp.MustCompile(`^(>=\s*)1\.\d+\.\d+([, ]+<\s*)1\.\d+((?:\.0)?)$`)
)

// chartVersion keeps the form of a range, so that the chart goes on getting patch releases.
func (j *job) chartVersion(written string) string {
	if parts := between.FindStringSubmatch(written); parts != nil {
		return parts[1] + j.Version + parts[2] + (j.to + 1).String() + parts[3]
	}
	parts := oneMinor.FindStringSubmatch(written)
	switch {
	case parts == nil:
		return j.Version
	case parts[2] == "":
		return parts[1] + j.to.String() + parts[3]
	}
	return parts[1] + j.Version + parts[3]
}

var (
	// istioTag matches a release with the variant of its image.
	istioTag    = regexp.MustCompile(`^(1\.\d+\.\d+)(?:-(?:alpha|beta|rc)\.\d+)?(-distroless|-debug)?$`)
	proxyInText = regexp.MustCompile(`(?m)(\bimage: *["']?)(\S+/(?:istio-)?proxyv2):(1\.\d+\.\d+)((?:-distroless|-debug)?(?:["'\s,}]|$))`)
)

// tagged holds the keys of the values and of an IstioOperator that lead to the tag of one of Istio's images.
var tagged = []string{
	"defaults", "global", "pilot", "cni", "ztunnel", "istiodRemote", "values", "components", "ingressGateways", "egressGateways",
	"gateways", "istio-ingressgateway", "istio-egressgateway", "tag",
}

// setTags edits each image of Istio's below a node and, in values, each tag.
func (j *job) setTags(layer values.Layer, n *node.Node, key string, inValues bool) {
	for name, value := range node.Fields(n) {
		j.setTags(layer, value, name, inValues && slices.Contains(tagged, name))
	}
	for _, item := range node.Items(n) {
		j.setTags(layer, item, key, inValues)
	}
	at, tag := values.Setting{Layer: layer, Node: n}, node.Text(n)
	if strings.Contains(tag, "\n") && at.Stated() {
		j.setTagsInText(at)
		return
	}
	prefix, digest := "", ""
	if image := imageParts.FindStringSubmatch(tag); image != nil && j.mayBeIstios(image[1]) {
		prefix, tag, digest = image[1]+":", image[2], image[3]
	} else if key != "tag" || !inValues {
		return
	}
	parts := istioTag.FindStringSubmatch(tag)
	switch minor := istio.MinorIn(tag); {
	case !at.Stated() || tag+digest == "":
	case prefix != "" && j.spares(at, strings.TrimSuffix(prefix, ":"), tag):
	case tag == "" && j.moves:
		j.Report(manualStep, fn.AtSetting(at), pinnedImage, j.Version)
	case minor == 0 && j.moves:
		j.Report(manualStep, fn.AtSetting(at), "this tag does not show its version of Istio; see that it gets %s", j.Version)
	case minor == 0 || istio.Compare(tag, j.Version) >= 0:
	case parts == nil || digest != "":
		j.Report(manualStep, fn.AtSetting(at), "this names a build of Istio %s; name its like for %s", istio.VersionIn(tag), j.Version)
	default:
		j.set(at, prefix+j.Version+parts[2], "the image")
	}
}

// setTagsInText edits the proxy's image in an injection template, or in a patch for a gateway's Deployment.
func (j *job) setTagsInText(at values.Setting) {
	was := ""
	text := proxyInText.ReplaceAllStringFunc(at.Node.Value, func(image string) string {
		parts := proxyInText.FindStringSubmatch(image)
		if istio.Compare(parts[3], j.Version) >= 0 || j.spares(at, parts[2], parts[3]) {
			return image
		}
		was = parts[3]
		return parts[1] + parts[2] + ":" + j.Version + parts[4]
	})
	if was != "" {
		j.replace(at, text, "the image in this text", was, j.Version)
	}
}

func (j *job) set(at values.Setting, text, what string) {
	tagOf := func(image string) string { return image[strings.LastIndex(image, ":")+1:] }
	j.replace(at, text, what, tagOf(at.Node.Value), tagOf(text))
}

func (j *job) replace(at values.Setting, text, what, was, now string) {
	place := fn.AtSetting(at)
	if other := j.staysWith(at); other != nil {
		j.Report(refused, place, "the release %s, which stays, reads this too; give each revision its own", other.Release.Name)
		return
	}
	if err := j.sharedGlobal(at); err != nil {
		j.Report(refused, place, "%v", err)
		return
	}
	// A remedy may have rewritten the string that holds the node.
	if err := setting.Apply(at, upgrade.Edit{Setting: at, Op: upgrade.SetText, Value: text}.Apply); err != nil {
		j.Report(refused, place, "%s cannot get %s, since %v", what, now, err)
		return
	}
	j.Report(versionSet, place, "%s was at %s", what, was).Changed("it is now at %s", now)
}
