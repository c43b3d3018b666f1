// Package fn defines what a function and a check are, what they may see and how they report.
package fn

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"meshpatch.dev/meshpatch/internal/base/lazy"
)

// Function is a config struct that can run. It edits nodes and does no I/O.
//
// Its fields carry a json tag for the key, a doc tag for the schema and, where the values are few,
// an enum tag that lists them with commas. A field is a string, bool, int, pointer, slice,
// map with string keys, struct, or a type with UnmarshalText.
type Function interface {
	// Validate checks the config alone. It returns Invalid to point at a field.
	Validate() error
	// Run patches the resources of the pass. After an error finding, all edits are discarded.
	Run(*Pass)
}

// FileReader is a Function whose config names files. The driver adds their resources to the input.
type FileReader interface {
	InputFiles() []string
}

// Reviser is a Function that replaces pieces of text, such as a version. In a source tree, one that rendering fills in
// is edited where it is stated.
type Reviser interface {
	// Successors returns the pieces of a value that the function may replace, each with its successor.
	Successors(value string) map[string]string
	// Revise takes a line of a source file, after all other edits. It may change a comment. The finding has no place, or is nil.
	// isEdited is true if those edits change the file.
	Revise(line string, isEdited bool) (string, *Finding)
	// Owns reports whether a Flux variable is plainly for what the function replaces, so that it may change for readers out of sight.
	Owns(variable, value string) bool
	// Unseen returns the finding that names those readers. It has no place.
	Unseen(variable string, readers []string) *Finding
}

// Definition describes a function to the drivers.
type Definition struct {
	// Kind is the kind of its config.
	Kind string
	// Summary says in one line what it does.
	Summary string
	// New returns an empty config.
	New func() Function
	// Topic is that of its findings.
	Topic Topic
	// Rules holds every rule that it reports.
	Rules *Rules
	// Check is the function's dry run, or nil. It reports the faults that the function can repair without a config,
	// by running the rules that Run does. Its edits are taken back before anything else sees the resources.
	Check func(*Pass, CheckOptions)
	// Withdraw removes or reports whatever refers to something that the function no longer generates.
	// It may be nil if nothing can refer to what the function generates.
	Withdraw func(*Pass, Withdrawal)
	// NextStep is the command that "meshpatch explain" gives for finding this function's faults.
	// It is empty if a plain "meshpatch check" finds them.
	NextStep string
}

// CheckWithLive is the NextStep of a function whose faults may only show beside the cluster's own resources.
const CheckWithLive = `meshpatch check -f DIR --live DUMP ("meshpatch explain check" shows how to make the dump)`

var wordStart = lazy.NewRegexp(`([a-z])([A-Z])`)

// Name is the kind in kebab case, as the command line takes it.
func (d *Definition) Name() string { return kebab(d.Kind) }

func kebab(title string) string { return strings.ToLower(wordStart().ReplaceAllString(title, "$1-$2")) }

// IsDNSLabel reports whether text can be the name of a namespace or a Service.
func IsDNSLabel(text string) bool { return len(validation.IsDNS1123Label(text)) == 0 }

// IsDNSSubdomain reports whether text can be the name of most kinds of resource.
func IsDNSSubdomain(text string) bool { return len(validation.IsDNS1123Subdomain(text)) == 0 }

// FieldError is a fault in one field of a config.
type FieldError struct {
	// Field is the path below spec, such as targets[0].kind, or "" for the whole.
	Field string
	Cause string
}

func (e *FieldError) Error() string {
	if e.Field == "" {
		return e.Cause
	}
	return e.Field + ": " + e.Cause
}

// Invalid returns the error for Validate to give. The message will name the field's line.
func Invalid(field, format string, args ...any) error {
	return &FieldError{Field: field, Cause: fmt.Sprintf(format, args...)}
}
