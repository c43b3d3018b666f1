// Package header checks HTTP header names and values, and edits the headers of routes.
package header

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// MaxValueBytes is the longest value that Envoy takes in its configuration.
const MaxValueBytes = 16384

// MaxNameBytes is the longest name that the Gateway API takes.
const MaxNameBytes = 256

const namePunctuation = "!#$%&'*+-.^_`|~"

// ValidateName accepts an HTTP token other than host.
func ValidateName(name string) error {
	switch {
	case name == "":
		return errors.New("a header name cannot be empty")
	case name[0] == ':' || strings.EqualFold(name, "host"):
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
