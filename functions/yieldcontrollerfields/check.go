package yieldcontrollerfields

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// check runs the config that suits what deploys the input, and suggests it.
func check(pass *fn.Pass, _ fn.CheckOptions) {
	y := newYielder(pass, &Config{})
	y.inferApplier()
	y.run(y.isFault)
	pass.Suggest(y.config)
}

// inferApplier fills the config from the Applications or Flux objects that deploy the resources in question.
// Without any, it leaves kubectl as a guess.
func (y *yielder) inferApplier() {
	if len(y.deployers.all) == 0 {
		if y.reconciles {
			y.config.Applier = configSync
		}
		return
	}
	claims := findClaims(y.pass, y.config, func(*manifest.Resource) bool { return true })
	resources := lists.Map(claims, func(c claim) *manifest.Resource { return c.resource })
	deploying := lists.FlatMap(append(resources, y.diffedWithDefaults()...), y.deployers.of)
	freezing := lists.Filter(y.deployers.all, func(d *deployer) bool { return y.freezesList(d) && y.pass.Mesh.InInput(d.Resource) })
	for _, d := range append(deploying, freezing...) {
		if !slices.Contains(y.homes, d) && d.hasIgnoreRules() && (len(y.homes) == 0 || d.applier == y.config.Applier) {
			y.homes, y.config.Applier = append(y.homes, d), d.applier
		}
	}
	if y.config.Applier == argoCD && len(y.editable()) == 1 && slices.Contains(y.homes, y.editable()[0]) {
		return
	}
	for _, home := range y.homes {
		if y.pass.Mesh.InInput(home.Resource) {
			y.config.Applications = append(y.config.Applications, strings.TrimPrefix(home.Namespace()+"/"+home.Name(), "/"))
		}
	}
}

// isFault tells which claims check reports.
func (y *yielder) isFault(c claim) bool {
	stays := (c.Action == ignore || c.Action == freeze) && (c.value != nil || c.addsField)
	switch {
	case y.alreadyProtected(c):
		return false
	// An empty field that the controller fills again at once troubles only an applier that keeps reconciling.
	case c.healsAtOnce && c.Action == drop && isPlaceholder(c.value):
		return y.reconciles
	case !stays || y.replaces(c.resource):
		return true
	// Projects ship such a field on purpose, so it takes an applier that is known to undo the controller's work.
	case !every(y.homesOf(c.resource), func(d *deployer) bool { return d.heals }):
		return false
	}
	// A rule without RespectIgnoreDifferences ends the self-healing. What is left is the sync of a commit.
	return !c.healsAtOnce || !y.hiddenFromDiff(c)
}

// Guess implements fn.Guesser.
func (c *Config) Guess() string {
	switch {
	case c.Applier == "":
		return "you apply with kubectl or Helm; if you do not, set applier"
	case c.Applier == flux && len(c.Applications) > 0:
		return "a Kustomization that gets an ignore rule runs on kustomize-controller 1.9 or later, since older ones reject spec.ignore"
	}
	return ""
}
