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
)

// Topics is in the order of harm: what can break traffic or auth comes first.
var Topics = []Topic{EnvoyFilters, IAP, Headers, Duplicates, Webhooks, Drift}

// Housekeeping reports whether the topic's faults trouble the applier and leave requests alone.
func (t Topic) Housekeeping() bool { return t == Webhooks || t == Drift }

// Topic is that of the finding's rule, or else of the function that reported it. It is "" for a fault of the input as a whole.
func (f *Finding) Topic() Topic {
	if f.Rule.Topic == "" && f.by != nil {
		return f.by.Topic
	}
	return f.Rule.Topic
}
