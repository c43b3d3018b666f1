package upgradeistio

import "slices"

// unreadSetting is the code of the check's finding, and the entry of accept that leaves such a setting as it is.
const unreadSetting = "setting-unread"

// stopAtLostSettings does not move a misplaced or misspelt mesh setting, since that would turn on what has never been in force.
func (j *job) stopAtLostSettings() {
	for _, lost := range j.lost(j.Pass) {
		switch {
		case j.isOfAnotherInstall(lost.Resource):
		case slices.Contains(j.Accept, unreadSetting):
			j.Report(noted, lost.Place, "%s; you accepted that", lost.Message)
		default:
			j.Report(undecided, lost.Place, "%s; correct it, which puts it in force, or delete it; to go on as it is, set accept=%s",
				lost.Message, unreadSetting)
		}
	}
}
