// Package injection finds pods that wait for Istio's injector in vain.
package injection

import (
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var rules fn.Rules

// Check is the entry in checks.All.
var Check = &fn.Check{
	Title:   "Injection",
	Summary: "Find gateways whose image no injector fills in",
	Page:    "check.md",
	Topic:   fn.Webhooks,
	Rules:   &rules,
	Run:     check,
}

var imageUnfilled = rules.Add(fn.Rule{
	Code: "gateway-not-injected", Severity: fn.Error,
	Summary:  "A gateway never starts, because no injector replaces its `image: auto`.",
	Effect:   "The pods try to pull an image named `auto`, and stay in ImagePullBackOff.",
	Advice:   "Label the pods `sidecar.istio.io/inject: \"true\"`, or `istio.io/rev` with an installed revision, and remove `istio-injection: disabled` from their namespace.",
	Symptoms: []string{`\bIST014[67]\b`, `pull(ing)? image \\?"auto\\?"`, `docker\.io/library/auto\b`, `pull access denied for auto\b`, `image: ?auto.*(ImagePullBackOff|ErrImagePull)`},
})

var imageInDoubt = imageUnfilled.As(fn.Warning, "if an injector that is not in the input could select the pods")

const (
	placeholder    = "auto"
	proxyContainer = "istio-proxy"
)

func check(pass *fn.Pass, _ fn.CheckOptions) {
	for _, w := range pass.Mesh.PodTemplates(placeholder) {
		for _, container := range w.Containers() {
			image := node.Get(container, "image")
			if node.Text(image) != placeholder {
				continue
			}
			const harm = "the pods cannot start, because no injector replaces the image auto"
			at := fn.At(w.Resource, image)
			switch injection := w.Injection(pass.Mesh.Namespace(w.Namespace)); {
			case injection.Answer == match.No && !injection.Presumed:
				pass.Report(imageUnfilled, at, "%s: %s", harm, injection.Obstacle)
			case injection.Obstacle != "":
				pass.Report(imageInDoubt, at, "unless another injector is installed separately, %s: %s", harm, injection.Obstacle)
			case node.Text(container, "name") != proxyContainer && node.Text(w.Pod, "metadata", "annotations", "inject.istio.io/templates") == "gateway":
				pass.Report(imageUnfilled, at, "%s: the gateway template fills in only the container named %s; rename this one", harm, proxyContainer)
			}
		}
	}
}
