// Package checks lists the rules that "meshpatch check" runs beside the dry runs of the functions.
package checks

import (
	"meshpatch.dev/meshpatch/checks/ambient"
	"meshpatch.dev/meshpatch/checks/headers"
	"meshpatch.dev/meshpatch/checks/idle"
	"meshpatch.dev/meshpatch/checks/injection"
	"meshpatch.dev/meshpatch/checks/kinds"
	"meshpatch.dev/meshpatch/checks/policy"
	"meshpatch.dev/meshpatch/checks/revisions"
	"meshpatch.dev/meshpatch/checks/routing"
	"meshpatch.dev/meshpatch/checks/settings"
	"meshpatch.dev/meshpatch/checks/upgrade"
	"meshpatch.dev/meshpatch/internal/fn"
)

// All holds every check. None depends on another, so the order means nothing.
var All = []*fn.Check{
	ambient.Check,

	headers.Check,

	idle.Check,

	injection.Check,

	kinds.Check,

	revisions.Check,

	settings.Check,

	upgrade.Check,

	policy.Check,

	routing.Check,
}
