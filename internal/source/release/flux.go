package release

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"path"
	"strings"

	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// https://github.com/fluxcd/helm-controller/blob/main/api/v2/helmrelease_types.go

// IsHelmRelease reports whether a resource is Flux's HelmRelease.
func IsHelmRelease(r *manifest.Resource) bool { return r.Is("helm.toolkit.fluxcd.io", "HelmRelease") }

// HelmRelease reads one.
func (rd Reader) HelmRelease(r *manifest.Resource) *values.Release {
	spec := node.Get(r.Root(), "spec")
	target := node.Text(spec, "targetNamespace")
	release := &values.Release{
		Deployer: values.Flux, Resource: r, Node: spec, ValuesKeys: []string{"values"}, Namespace: cmp.Or(target, r.Namespace()),
		Name: shorten(cmp.Or(node.Text(spec, "releaseName"), strings.TrimPrefix(target+"-"+r.Name(), "-"))),
		Options: values.Options{
			WithoutCRDs:   node.Text(spec, "install", "crds") == "Skip" || node.IsTrue(spec, "install", "skipCRDs"),
			WithoutHooks:  node.IsTrue(spec, "install", "disableHooks"),
			WithoutTests:  !node.IsTrue(spec, "test", "enable"),
			WithoutSchema: node.IsTrue(spec, "install", "disableSchemaValidation"),
		},
	}
	switch ref := ReferenceIn(r, node.Get(spec, "chartRef")); {
	case ref.Name == "":
		rd.fromHelmChart(release, r, node.Get(spec, "chart", "spec"))
	case rd.Lookup(ref) == nil:
		release.Chart, release.RepositoryName = ref.Name, ref.Name
	case ref.Kind == "HelmChart":
		chart := rd.Lookup(ref)
		rd.fromHelmChart(release, chart, node.Get(chart.Root(), "spec"))
	default:
		useSource(release, rd.Lookup(ref))
		release.Repository, release.Chart = splitAddress(release.Repository)
		rd.useCached(release)
	}
	// A value for a targetPath wins over all others.
	for _, from := range node.Items(spec, "valuesFrom") {
		if node.Text(from, "targetPath") == "" {
			rd.addReferenced(release, from)
		}
	}
	addInline(release)
	for _, from := range node.Items(spec, "valuesFrom") {
		if node.Text(from, "targetPath") != "" {
			rd.addReferenced(release, from)
		}
	}
	for _, renderer := range node.Items(spec, "postRenderers") {
		addPostRenderer(release, r, node.Get(renderer, "kustomize"))
		addImages(release, values.Layer{Resource: r, Root: r.Root()}, node.Get(renderer, "kustomize"))
	}
	if patch := MetadataPatch(node.Get(spec, "commonMetadata")); patch != nil {
		addPostRenderer(release, r, node.Map(node.Entry("patches", node.List(patch))))
	}
	return release
}

func addPostRenderer(release *values.Release, r *manifest.Resource, kustomization *node.Node) {
	if node.IsMap(kustomization) {
		release.PostRenderers = append(release.PostRenderers, values.Setting{Layer: values.Layer{Resource: r}, Node: kustomization})
	}
}

func addImages(release *values.Release, document values.Layer, kustomization *node.Node) {
	for _, image := range node.Items(kustomization, "images") {
		release.Images = append(release.Images, values.Setting{Layer: document, Node: image})
	}
}

// MetadataPatch returns the entry of kustomize's patches that does what Flux's commonMetadata does, or nil.
// Unlike kustomize's own fields, it leaves pod templates alone.
func MetadataPatch(common *node.Node) *node.Node {
	if len(node.TextMap(common, "labels"))+len(node.TextMap(common, "annotations")) == 0 {
		return nil
	}
	metadata := Overlay(node.StringMap(map[string]string{"name": "any"}), common)
	patch := node.Map(node.Entry("apiVersion", node.String("v1")), node.Entry("kind", node.String("Any")), node.Entry("metadata", metadata))
	return node.Map(node.Entry("patch", node.String(node.JSON(patch))), node.Entry("target", node.StringMap(map[string]string{"name": ".*"})))
}

// shorten is helm-controller's ShortenName.
func shorten(name string) string {
	const longest, hashed = 53, 12
	if len(name) <= longest {
		return name
	}
	return name[:longest-hashed-1] + "-" + fmt.Sprintf("%x", sha256.Sum256([]byte(name)))[:hashed]
}

// ReferenceIn reads a reference that r holds.
func ReferenceIn(r *manifest.Resource, ref *node.Node) Reference {
	return Reference{node.Text(ref, "kind"), cmp.Or(node.Text(ref, "namespace"), r.Namespace()), node.Text(ref, "name")}
}

// fromHelmChart reads the spec of a HelmChart, or a HelmRelease's template of one.
func (rd Reader) fromHelmChart(release *values.Release, r *manifest.Resource, spec *node.Node) {
	ref, chart := ReferenceIn(r, node.Get(spec, "sourceRef")), node.Text(spec, "chart")
	release.Chart, release.RepositoryName = path.Base(chart), ref.Name
	if source := rd.Lookup(ref); source != nil {
		useSource(release, source)
	}
	var root string
	if ref.Kind == "HelmRepository" {
		setVersion(release, at(r, spec, "version"))
		rd.useCached(release)
		root = release.Dir
	} else if dir, start := rd.Directory(chart); rd.isChart(dir) {
		release.Repository, release.RepositoryAt, root = "", values.Setting{}, start
		rd.useDirectory(release, dir)
	}
	names := node.Texts(spec, "valuesFiles")
	if name := node.Text(spec, "valuesFile"); name != "" {
		names = append([]string{name}, names...)
	}
	// They take the place of the chart's values.yaml.
	for _, name := range names {
		if root != "" || path.Base(name) != "values.yaml" {
			release.WithoutDefaults = root != ""
			rd.addNamed(release, root, name, node.IsTrue(spec, "ignoreMissingValuesFiles"))
		}
	}
}

// useSource takes the address and the revision of a HelmRepository, OCIRepository or GitRepository.
func useSource(release *values.Release, source *manifest.Resource) {
	spec := node.Get(source.Root(), "spec")
	release.RepositoryName = source.Name()
	setRepository(release, at(source, spec, "url"))
	setVersion(release, cmp.Or(at(source, spec, "ref", "semver"), at(source, spec, "ref", "tag")))
}

// splitAddress parts the OCI address of a chart into its repository and its name.
func splitAddress(address string) (repository, chart string) {
	repository, chart = path.Split(strings.TrimSuffix(address, "/"))
	return strings.TrimSuffix(repository, "/"), chart
}

// addReferenced adds an entry of valuesFrom.
func (rd Reader) addReferenced(release *values.Release, from *node.Node) {
	ref := Reference{node.Text(from, "kind"), release.Resource.Namespace(), node.Text(from, "name")}
	key, holder := cmp.Or(node.Text(from, "valuesKey"), "values.yaml"), rd.Lookup(ref)
	if holder == nil {
		lack(release, "the values in the %s %s", ref.Kind, ref.Name)
		return
	}
	entry, found := Data(holder)[key]
	switch target := node.Text(from, "targetPath"); {
	case !found && node.IsTrue(from, "optional"):
	case !found:
		fail(release, fmt.Errorf("%s has no key %s", holder, key))
	case entry.Encrypted:
		lack(release, "the encrypted values in the %s %s", ref.Kind, ref.Name)
	case target != "" && node.IsTrue(from, "literal"):
		addAt(release, values.Layer{Resource: holder, Text: entry.Node}, target, node.String(entry.Text))
	case target != "":
		unquoted := strings.Trim(entry.Text, `'"`)
		addParameter(release, holder, entry.Node, values.Parameter{Name: target, Value: unquoted, IsString: unquoted != entry.Text})
	case rd.GeneratedFrom != nil && rd.GeneratedFrom(entry.Text) != "":
		rd.addFile(release, rd.GeneratedFrom(entry.Text))
	default:
		addText(release, holder, entry.Node, entry.Text)
	}
}

// Entry is one value of a ConfigMap or Secret.
type Entry struct {
	Node *node.Node
	// Text is decoded. It means nothing if SOPS has encrypted it.
	Text      string
	Encrypted bool
}

// Data returns the entries of a ConfigMap or Secret.
func Data(r *manifest.Resource) map[string]Entry {
	entries := map[string]Entry{}
	for _, section := range []string{"data", "stringData"} {
		for key, value := range node.Fields(r.Root(), section) {
			text := node.Text(value)
			if decoded, err := base64.StdEncoding.DecodeString(text); err == nil && section == "data" && r.Kind() == "Secret" {
				text = string(decoded)
			}
			entries[key] = Entry{value, text, strings.Contains(text, "ENC[AES256_GCM,")}
		}
	}
	return entries
}
