// Package functions lists meshpatch's functions, and offers them to Go programs as one KRM processor.
package functions

import (
	"slices"

	"meshpatch.dev/meshpatch/checks/idle"
	"meshpatch.dev/meshpatch/checks/injection"
	"meshpatch.dev/meshpatch/functions/enableiap"
	"meshpatch.dev/meshpatch/functions/mergeduplicates"
	"meshpatch.dev/meshpatch/functions/replaceenvoyfilters"
	"meshpatch.dev/meshpatch/functions/retargetistiod"
	"meshpatch.dev/meshpatch/functions/rewriteauthredirects"
	"meshpatch.dev/meshpatch/functions/setrequestheaders"
	"meshpatch.dev/meshpatch/functions/setresponseheaders"
	"meshpatch.dev/meshpatch/functions/targetistio"
	"meshpatch.dev/meshpatch/functions/yieldcontrollerfields"
	"meshpatch.dev/meshpatch/internal/fn"
)

// Definitions is for meshpatch's own commands. Check runs the functions in this order:
// merge-duplicates first, so that the others see each resource once, and target-istio after those that generate filters.
var Definitions = []*fn.Definition{
	mergeduplicates.Definition,

	retargetistiod.Definition,

	enableiap.Definition,

	setresponseheaders.Definition,

	setrequestheaders.Definition,

	rewriteauthredirects.Definition,

	targetistio.Definition,

	replaceenvoyfilters.Definition,

	yieldcontrollerfields.Definition,
}

// checks holds the rules that have no config kind, and that only check runs. Their packages are under checks.
var checks = []*fn.Definition{
	injection.Definition,
	idle.Definition,
}

// All is Definitions, followed by the rules that only check runs.
func All() []*fn.Definition { return slices.Concat(Definitions, checks) }
