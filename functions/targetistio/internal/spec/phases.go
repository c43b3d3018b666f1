// Package spec checks and ports what an EnvoyFilter says to istiod: its selector, matches, operations, priority and filter names.
package spec

import "meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"

// ConvertLegacy turns spec.filters and workloadLabels into configPatches and workloadSelector.
func ConvertLegacy(j *rewrite.Job) {
	for _, f := range j.Filters {
		convertLegacySpec(f)
	}
}

// Check reports what no Istio accepts, and the patches that proxyVersion keeps off the target versions.
func Check(j *rewrite.Job) {
	for _, f := range j.Filters {
		checkSpec(f)
	}
	checkPins(j)
}

// PortOperations replaces the operations that the target versions lack with ones that do the same.
func PortOperations(j *rewrite.Job) {
	j.EachPatch(insertFirst, replaceInsertFirst)
	j.EachPatch(listenerFilterMerged, mergeListenerFilter)
}

// CheckMatches reports the patches that would reach too much, apply in another order, or find no anchor.
func CheckMatches(j *rewrite.Job) {
	j.EachPatch(featureIgnored, checkFeatures)
	j.EachPatch(featureIgnored, checkOperation)
	j.EachPatch(featureIgnored, checkMatchFields)
	for _, f := range j.Filters {
		checkPinnedValues(f)
	}
	checkPriorities(j)
	checkAnchors(j)
}
