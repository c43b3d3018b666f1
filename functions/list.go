// Package functions lists meshpatch's functions, and offers them to Go programs as one KRM processor.
package functions

import (
	"meshpatch.dev/meshpatch/checks"
	"meshpatch.dev/meshpatch/checks/settings"
	"meshpatch.dev/meshpatch/functions/enableiap"
	"meshpatch.dev/meshpatch/functions/mergeduplicates"
	"meshpatch.dev/meshpatch/functions/replaceenvoyfilters"
	"meshpatch.dev/meshpatch/functions/retargetistiod"
	"meshpatch.dev/meshpatch/functions/rewriteauthredirects"
	"meshpatch.dev/meshpatch/functions/setrequestheaders"
	"meshpatch.dev/meshpatch/functions/setresponseheaders"
	"meshpatch.dev/meshpatch/functions/targetistio"
	"meshpatch.dev/meshpatch/functions/upgradeistio"
	"meshpatch.dev/meshpatch/functions/yieldcontrollerfields"
	"meshpatch.dev/meshpatch/internal/fn"
)

// Definitions is for meshpatch's own commands. A suggested Pipeline has its steps in this order:
// merge-duplicates first, so that the others see each resource once, and target-istio after those that generate filters.
var Definitions = []*fn.Definition{
	mergeduplicates.Definition,

	upgradeistio.Define(targetistio.Port, settings.Lost),

	retargetistiod.Definition,

	enableiap.Definition,

	setresponseheaders.Definition,

	setrequestheaders.Definition,

	rewriteauthredirects.Definition,

	targetistio.Definition,

	replaceenvoyfilters.Definition,

	yieldcontrollerfields.Definition,
}

// All returns the functions together with the checks.
func All() fn.Catalog { return fn.Catalog{Functions: Definitions, Checks: checks.All} }
