// Package header checks HTTP header names and values, and edits the headers of routes.
package header

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"meshpatch.dev/meshpatch/internal/base/lazy"
)

// MaxValueBytes is the longest value that Envoy takes in its configuration.
const MaxValueBytes = 16384

// MaxNameBytes is the longest name that the Gateway API takes.
const MaxNameBytes = 256

const namePunctuation = "!#$%&'*+-.^_`|~"

// IsReserved reports whether a header is the host or a pseudo-header, which no route can add or remove.
func IsReserved(name string) bool {
	return strings.HasPrefix(name, ":") || strings.EqualFold(name, "host")
}

// ValidateName accepts an HTTP token other than host.
func ValidateName(name string) error {
	switch {
	case name == "":
		return errors.New("a header name cannot be empty")
	case IsReserved(name):
		return fmt.Errorf("%q cannot be used: Istio and Envoy reserve host and names that start with a colon", name)
	case len(name) > MaxNameBytes:
		return fmt.Errorf("a header name has at most %d characters", MaxNameBytes)
	}
	for _, char := range name {
		letter := 'a' <= char && char <= 'z' || 'A' <= char && char <= 'Z'
		if !letter && (char < '0' || char > '9') && !strings.ContainsRune(namePunctuation, char) {
			return fmt.Errorf("the header name %q holds %q; use letters, digits and %s", name, char, namePunctuation)
		}
	}
	return nil
}

// ValidateValue accepts a value that reaches the client as it is. Its errors do not quote the value.
func ValidateValue(value string) error {
	if err := validateCharacters(value); err != nil {
		return err
	}
	switch {
	case value == "":
		return errors.New("the value is empty, and Envoy drops such a header")
	case !utf8.ValidString(value):
		return errors.New("the value is not UTF-8")
	case strings.Trim(value, " \t") != value:
		return errors.New("the value starts or ends with white space, which HTTP does not carry")
	case len(Escape(value)) > MaxValueBytes:
		return fmt.Errorf("the value is longer than Envoy's limit of %d bytes", MaxValueBytes)
	}
	return nil
}

// Escape makes text of a value for a route, where Envoy reads % as the start of a variable.
func Escape(value string) string { return strings.ReplaceAll(value, "%", "%%") }

// Unescape undoes Escape. It returns false if the value holds a variable.
func Unescape(value string) (string, bool) {
	text := strings.ReplaceAll(value, "%%", "%")
	return text, Escape(text) == value
}

// connectionHeaders describe one hop. Envoy drops them from a response after all routes and filters.
var connectionHeaders = []string{"connection", "proxy-connection", "transfer-encoding"}

// IsFraming reports whether a header describes the connection or the body, and so is Envoy's to write.
func IsFraming(name string) bool {
	name = strings.ToLower(name)
	return slices.Contains(connectionHeaders, name) || slices.Contains([]string{"content-length", "keep-alive", "upgrade"}, name)
}

// Undone says why a change has no effect on any gateway or sidecar, or returns nil. It leaves out server, which depends on the proxy.
func Undone(direction Direction, change Change) error {
	name, removal := strings.ToLower(change.Name), change.Action == Remove
	switch {
	case direction == Request:
	case removal && name == "date":
		return errors.New("date cannot be removed: Envoy adds it after all routes and filters")
	case !removal && slices.Contains(connectionHeaders, name):
		return fmt.Errorf("%s cannot be given a value: it describes the connection, and is Envoy's to write", name)
	}
	return nil
}

// MustFollowEnvoy reports whether a change of a request has to wait for the connection manager, which works out the client's address
// from x-forwarded-for, and overwrites or drops the other headers here.
func MustFollowEnvoy(change Change) bool {
	name := strings.ToLower(change.Name)
	overwritten := strings.HasPrefix(name, "x-envoy-") || slices.Contains([]string{"x-forwarded-proto", "x-forwarded-client-cert", "x-request-id"}, name)
	return name == "x-forwarded-for" || overwritten && change.Action != Remove
}

// BreaksRouting reports whether a change takes from a request what Envoy needs to pick its route.
func BreaksRouting(change Change) bool {
	return change.Action == Remove && strings.EqualFold(change.Name, "x-forwarded-proto")
}

var plainASCII = lazy.NewRegexp(`^[!-~]+([\t ][!-~]+)*$`)

// IsPlainASCII reports whether a value is words of printable ASCII, with one space or tab between them.
func IsPlainASCII(value string) bool { return plainASCII().MatchString(value) }

var (
	// percentSequence is what Envoy reads after a %: a second one, or a variable such as %REQ(x-id):8%.
	percentSequence = lazy.NewRegexp(`%%|%[A-Z][A-Z0-9_]*(\(.*?\))?(:[0-9]+)?%`)
	encodedByte     = lazy.NewRegexp(`^%[A-F][A-F0-9]%$`)
)

// HasStrayPercent reports whether a value in a route has a % that Envoy rejects.
func HasStrayPercent(value string) bool {
	return strings.Contains(percentSequence().ReplaceAllStringFunc(value, encodedByte().FindString), "%")
}

// ValidateInRoute accepts a value, as a route holds it, that Envoy loads. Its errors do not quote the value.
func ValidateInRoute(value string) error {
	if HasStrayPercent(value) {
		return errors.New("the value holds a % that starts no variable; write it as %%")
	}
	if len(value) > MaxValueBytes {
		return fmt.Errorf("the value is longer than Envoy's limit of %d bytes", MaxValueBytes)
	}
	return validateCharacters(value)
}

func validateCharacters(value string) error {
	switch {
	case strings.ContainsAny(value, "\r\n"):
		return errors.New("the value holds a line break; for a long value in YAML use >- instead of | or >")
	case strings.ContainsFunc(value, func(char rune) bool { return char < ' ' && char != '\t' || char == 0x7f }):
		return errors.New("the value holds a control character")
	}
	return nil
}
