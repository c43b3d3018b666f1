package fn

// Topic groups the rules that one person in a team would look after.
type Topic string

// The topics that "check --only" takes.
const (
	EnvoyFilters Topic = "envoyfilter"
	IAP          Topic = "iap"
	Headers      Topic = "headers"
	Duplicates   Topic = "duplicates"
	Webhooks     Topic = "webhooks"
	Drift        Topic = "drift"
	Install      Topic = "install"
	Upgrade      Topic = "upgrade"
	Policy       Topic = "policy"
	Routing      Topic = "routing"
)

// Topics is in the order of harm: what can break traffic or auth comes first.
var Topics = []Topic{Policy, EnvoyFilters, IAP, Upgrade, Install, Routing, Headers, Duplicates, Webhooks, Drift}

// Housekeeping reports whether the topic's faults trouble the applier and leave requests alone.
func (t Topic) Housekeeping() bool { return t == Webhooks || t == Drift }
