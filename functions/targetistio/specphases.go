package targetistio

// convertLegacySpecs turns spec.filters and workloadLabels into configPatches and workloadSelector.
func convertLegacySpecs(j *job) {
	for _, f := range j.filters {
		convertLegacySpec(f)
	}
}

// checkSpecs reports what no Istio accepts, and the patches that proxyVersion keeps off the target versions.
func checkSpecs(j *job) {
	for _, f := range j.filters {
		checkSpec(f)
	}
	checkPins(j)
}

// portOperations replaces the operations that the target versions lack with ones that do the same.
func portOperations(j *job) {
	j.eachPatch(insertFirst, replaceInsertFirst)
	j.eachPatch(listenerFilterMerged, mergeListenerFilter)
}

// checkMatches reports the patches that would reach too much, apply in another order, or find no anchor.
func checkMatches(j *job) {
	j.eachPatch(featureIgnored, checkFeatures)
	checkPriorities(j)
	checkAnchors(j)
}
