package upgradeistio

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/edit/upgrade"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// This file tells Istio's images from those of other parties.

const proxyContainer, proxyImageKey = "istio-proxy", "sidecar.istio.io/proxyImage"

var (
	// imageParts matches a repository, its tag and its digest.
	imageParts = regexp.MustCompile(`^(.*/[^/:@\s]+)(?::([^/@\s]+))?(@.*)?$`)
	istioImage = regexp.MustCompile(`/(?:istio-)?(?:proxyv2|pilot|install-cni|ztunnel|istioctl)$`)
	// commonImage matches the names that other programs have too.
	commonImage = regexp.MustCompile(`/(pilot|install-cni)$`)
	// overlaidImage matches the path at which an IstioOperator's overlay replaces the image of one of Istio's containers.
	overlaidImage = regexp.MustCompile(`\[name:(discovery|install-cni|istio-proxy)\]\.image$`)
	// podImage matches those that the user's own pods may run.
	podImage = regexp.MustCompile(`/(?:istio-)?(?:proxyv2|istioctl)[:@]`)
)

// repositoryOf returns "" for a text that is no image with a hub.
func repositoryOf(image string) string {
	if parts := imageParts.FindStringSubmatch(image); parts != nil {
		return parts[1]
	}
	return ""
}

// readImages goes by where an image is named, since a mirror may give it any name.
func (j *job) readImages() {
	for _, c := range j.charts {
		j.readImageValues(c.Values.Get(), "")
		j.readProxyImages(c.Values.Get())
		j.readRenamedImages(c)
	}
	for _, o := range j.operators {
		j.readImageValues(o.Spec.Get(), "")
		j.readProxyImages(o.Spec.Get())
		node.Walk(o.Spec.Get("components"), func(n *node.Node) {
			if overlaidImage.MatchString(node.Text(n, "path")) {
				j.images = append(j.images, repositoryOf(node.Text(n, "value")))
			}
		})
	}
	for _, r := range j.All() {
		if r.Kind() != "CustomResourceDefinition" && (r.Mentions(proxyContainer) || r.Mentions(proxyImageKey)) {
			j.readProxyImages(r.Peek())
		}
	}
	j.images = slices.DeleteFunc(j.images, func(image string) bool { return image == "" })
}

// readRenamedImages notes what a post-renderer may know Istio's images by: a name that it gives, or any if the hub is out of sight.
func (j *job) readRenamedImages(c *install.Chart) {
	for _, entry := range c.Release.Images {
		j.suspects = append(j.suspects, node.Text(entry.Node, "newName"))
		if !c.Complete() {
			j.suspects = append(j.suspects, node.Text(entry.Node, "name"))
		}
	}
}

func (j *job) readImageValues(n *node.Node, parent string) {
	for _, item := range node.Items(n) {
		j.readImageValues(item, parent)
	}
	for key, value := range node.Fields(n) {
		switch text := node.Text(value); {
		case key == "image" && parent == "global":
			// Only a chart around Istio's reads that.
		case key == "image" && strings.Contains(text, "/"):
			j.images = append(j.images, repositoryOf(text))
		case key == "image":
			j.bareImages = append(j.bareImages, text)
		case key == "hub":
			j.hubs = append(j.hubs, text)
		case slices.Contains(tagged, key) || key == "proxy" || key == "proxy_init":
			j.readImageValues(value, key)
		}
	}
}

func (j *job) readProxyImages(root *node.Node) {
	node.Walk(root, func(n *node.Node) {
		if node.Text(n, "name") == proxyContainer {
			j.images = append(j.images, repositoryOf(node.Text(n, "image")))
		} else if image := node.Text(n, proxyImageKey); image != "" {
			j.images = append(j.images, repositoryOf(image))
		}
	})
}

// mayBeIstios reports whether a repository has the name of one of Istio's images, or one that the input gives them.
func (j *job) mayBeIstios(image string) bool {
	return istioImage.MatchString(image) || slices.Contains(j.images, image) ||
		slices.Contains(j.hubs, path.Dir(image)) && slices.Contains(j.bareImages, path.Base(image))
}

// spares reports whether an image that may be Istio's may be another party's. It names one that may as well be a copy.
func (j *job) spares(at values.Setting, image, tag string) bool {
	minor := istio.MinorIn(tag)
	isNear := minor <= j.to && minor+2 >= j.from
	isSure := istioImage.MatchString(image) && (slices.Contains(j.images, image) || strings.Contains("/"+image, "/istio/") || upgrade.Moved(image) != "")
	isLikely := !commonImage.MatchString(image) || strings.Contains(image, "istio") || slices.Contains(j.hubs, path.Dir(image))
	if isSure || isLikely && (isNear || minor == 0) {
		return false
	}
	isBehind := minor != 0 && istio.Compare(tag, j.Version) < 0
	if isBehind && (isNear || isLikely) || slices.Contains(j.suspects, image) && (isBehind || minor == 0 && tag != "" && j.moves) {
		j.Report(manualStep, fn.AtSetting(at), "this is at %s; if it is a copy of Istio's image, give it %s", tag, j.Version)
	}
	return true
}
