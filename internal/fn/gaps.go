package fn

// Broken is for a unit of a source tree that keeps Istio's resources from being deployed, or from being checked at all.
var Broken = Unrendered.As(Error, "under `check`, if the unit mentions Istio, and would fail for its deployer too or needs a `helm` that is missing")

// DownloadFailed is for a remote part that --download did not get.
var DownloadFailed = SharedRules.Add(Rule{
	Code:     "source-download-failed",
	Severity: Warning,
	Summary:  "A remote chart or base could not be downloaded.",
	Effect:   "Its units are checked with the copy of an earlier download, or else without it.",
	Advice:   "Correct its URL or version, or give your `helm` and `git` the credentials for it.",
})
