package labreport

// Access is what diff found out about who gets in.
type Access struct {
	// Rows is in the order of the kinds.
	Rows []*Row `json:"rows,omitempty"`
	// NotReached holds the changes that may alter an answer, and that no request showed.
	NotReached []NotReached `json:"notReached,omitempty"`
	// LeftOut counts the requests that were past the limit.
	LeftOut int `json:"leftOut,omitempty"`
}

// RowKind says how an answer has changed.
type RowKind string

// The kinds of rows.
const (
	NewlyAllowed   RowKind = "newly allowed"
	NewlyDenied    RowKind = "newly denied"
	Rerouted       RowKind = "rerouted"
	ChangedHeaders RowKind = "changed headers"
	// OtherAnswer is another refusal, another body, or a call to another server.
	OtherAnswer RowKind = "other answer"
)

// RowKinds lists the kinds, the most harmful first.
var RowKinds = []RowKind{NewlyAllowed, NewlyDenied, Rerouted, ChangedHeaders, OtherAnswer}

// Row is the requests whose answers have changed in one way, for one cause.
type Row struct {
	Kind    RowKind `json:"kind"`
	Cluster string  `json:"cluster,omitempty"`
	Proxy   string  `json:"proxy"`
	// Assumed is true if the lab has made the proxy up, for a resource that selects none in the input.
	Assumed bool `json:"assumed,omitempty"`
	// Request is the smallest of them, and Like holds the others.
	Request string   `json:"request"`
	Like    []string `json:"like,omitempty"`
	Before  string   `json:"before"`
	After   string   `json:"after"`
	Source
}

// NotReached is a change whose effect is not known.
type NotReached struct {
	Cluster string `json:"cluster,omitempty"`
	Message string `json:"message"`
	Source
}

// Source is the line that causes a change. It is empty if that is not known.
type Source struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Removed is true if the line is one of the first input.
	Removed bool `json:"removed,omitempty"`
	// Unproven is true if several lines have changed, and none that was put back alone gave the row's old answer.
	Unproven bool `json:"unproven,omitempty"`
}
