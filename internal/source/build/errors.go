package build

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
)

// This file cuts the errors of kustomize and Helm down to file, line and cause. Both repeat their input freely, and any value may be secret.

// brief makes a tool's error one line, with paths as messages name them.
func (r Renderer) brief(message string) string {
	if r.Base != "" {
		message = strings.ReplaceAll(message, r.Base+string(filepath.Separator), "")
	}
	const limit = 400
	runes := []rune(strings.Join(strings.Fields(message), " "))
	if len(runes) > limit {
		return fmt.Sprintf("%s ... %s", string(runes[:limit/2]), string(runes[len(runes)-limit/2:]))
	}
	return string(runes)
}

// dump matches an object, a list or a text that a tool prints whole, perhaps after it has changed or encoded it. The groups are what to keep.
var dump = lazy.NewRegexp(`(?m) ?\(?map\[.*|(cannot parse template|during tpl function execution for) "(?:[^"\\]|\\.)*"` +
	`|(can't iterate over|is not a string|out of bounds for value|content summary).*` +
	`|(?s:( for the following resource| can't be set at the same time| one of patch and path| cannot be found| possible referrals).*)`)

func withoutDumps(message string) string {
	return dump().ReplaceAllString(secret.HideParsed(message), "$1$2$3")
}

var (
	// accumulation matches the errors that kustomize wraps around a cause, once for each base on the way to it.
	accumulation = lazy.NewRegexp(`(?s)^.*(recursed accumulation of path '[^']*'|accumulating resources|accumulating components): `)
	// inComponent matches the error of a component, which kustomize puts in quotes.
	inComponent = lazy.NewRegexp(`(?s)^.*?accumulateDirectory: ("(?:[^"\\]|\\.)*")`)
	// triedAsDirectory matches the error about a file, and the one about the directory that kustomize then took it for.
	triedAsDirectory = lazy.NewRegexp(`(?s)^accumulation err='(.*)': must build at directory.*`)
	// triedAsFile matches the error about the file that kustomize first took a directory for, where that repeats a resource.
	triedAsFile = lazy.NewRegexp(`(?s)^accumulation err='.*': recursed merging from path`)
	// quotedInput matches where kustomize repeats a plugin's config or a line of an env file.
	quotedInput = lazy.NewRegexp("(?s) with config: `.*`|\\[[0-9 ]+\\] | bytes : .*|\"[^\"]*\" is not a valid key name.*")
	// quotedPatch matches an inline patch.
	quotedPatch = lazy.NewRegexp(`\[patch: ("(?:[^"\\]|\\.)*")\]`)
	// resourceID matches the kind, name and namespace of a resource.
	resourceID = regexp.MustCompile(`\b[A-Z]\w*\.v\w+\.[\w.\[\]]+/[\w.:\[\]-]+`)
	// unknownField matches a key that a kustomization may not have, which is no value even if one is spelled alike.
	unknownField = regexp.MustCompile(`unknown field "[A-Za-z]+"`)
	// badLiteral matches the error that repeats all of a generator's literals.
	badLiteral = lazy.NewRegexp(`(?s)literal sources \[.*`)
	// goValue matches what kustomize prints with Go's own formats: an address, which differs each time, and the id of a resource.
	goValue = lazy.NewRegexp(`&\{0x[^}]*\}|id resid\.ResId\{.*?Kind:"([^"]*)".*?Name:"([^"]*)", Namespace:"[^"]*"\}`)
)

// KustomizeError returns the cause of an error of kustomize. streams are what the build got beside its files.
func (r Renderer) KustomizeError(err error, spec Spec, streams ...[]byte) error {
	message := err.Error()
	switch {
	case strings.Contains(message, "external plugins disabled"):
		return ErrPlugin
	case strings.Contains(message, "must specify --enable-helm"):
		return ErrNoInflate
	case strings.Contains(message, ErrRemote.Error()):
		return fmt.Errorf("a file that it names %w", ErrRemote)
	case strings.Contains(message, "accumulated size increase of copy"):
		return limitError{fmt.Errorf("a JSON patch copies more than %d bytes", maxCopiedBytes)}
	}
	for match := inComponent().FindStringSubmatch(message); match != nil; match = inComponent().FindStringSubmatch(message) {
		message, _ = strconv.Unquote(match[1]) // Go quoted it.
	}
	given := r.kustomizationValues(spec, streams)
	message = triedAsDirectory().ReplaceAllString(accumulation().ReplaceAllString(message, ""), "$1")
	message = triedAsFile().ReplaceAllString(message, "merging")
	message = badLiteral().ReplaceAllString(quotedInput().ReplaceAllString(message, ""), "a literal needs a key, an equals sign and a value")
	message = quotedPatch().ReplaceAllStringFunc(message, func(quoted string) string {
		patch, _ := strconv.Unquote(quotedPatch().FindStringSubmatch(quoted)[1]) // Go quoted it.
		return given.standIn(patch)
	})
	message = given.hideIn(withoutDumps(goValue().ReplaceAllString(message, "$1 $2")), resourceID, unknownField)
	return fmt.Errorf("kustomize: %s", r.brief(strings.Replace(message, "generator  :", "generator:", 1)))
}

var (
	// helmPlace matches a place in a chart, and the expression there.
	helmPlace = regexp.MustCompile(`[\w./-]*/templates/[\w./-]+| at <\.[\w.]*>| at '/[^']*'`)
	// schemaValue matches the value that a schema's message starts with.
	schemaValue = lazy.NewRegexp(`(?m)(- at '[^']*': )'.*' (does not match|is not valid)( [\w-]+:.*)?`)
)

func (r Renderer) helmError(stderr string, exit error, dir string, release Release) error {
	if _, missing, found := strings.Cut(stderr, "missing in charts/ directory:"); found {
		return fmt.Errorf("%w: %s", ErrDependency, r.brief(missing))
	}
	if strings.Contains(stderr, "unknown flag: --skip-schema-validation") {
		return errors.New("helm is older than 3.16, and might download a values schema")
	}
	_, cause, found := strings.Cut(stderr, "Error: ")
	if !found {
		cause = exit.Error() + ": " + stderr
	}
	cause, _, _ = strings.Cut(cause, "Use --debug flag")
	given := r.chartValues(dir, release)
	cause = schemaValue().ReplaceAllStringFunc(withoutDumps(cause), func(line string) string {
		match := schemaValue().FindStringSubmatch(line)
		value, _, _ := strings.Cut(line[len(match[1])+1:], "' "+match[2])
		format, _, _ := strings.Cut(match[3], ":")
		return match[1] + given.standIn(value) + " " + match[2] + format
	})
	return fmt.Errorf("helm: %s", r.brief(given.hideIn(cause, helmPlace)))
}
