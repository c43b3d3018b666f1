// Package triggered notes which finding codes the tests of all packages bring about, so that "make test" can fail for one that none does.
package triggered

import (
	"os"
	"regexp"
	"strings"
	"sync"

	"meshpatch.dev/meshpatch/internal/fn"
)

// variable names the file that gets the codes, one a line. Without it nothing is noted.
const variable = "MESHPATCH_TRIGGERED"

var noted sync.Map

// Note records findings that the product gave.
func Note(findings fn.Findings) {
	for _, finding := range findings {
		note(finding.Rule.Code)
	}
}

// printed matches a code where check, run and --results json print that of a finding.
var printed = regexp.MustCompile(`(?m)^(?:error|warning|info) ([a-z0-9-]+): |(?:error|warning|info): (?s:.*?) \[([a-z0-9-]+)\]$|"code": "([a-z0-9-]+)"`)

// NotePrinted records the findings in the output of a command.
func NotePrinted(output string) {
	if os.Getenv(variable) == "" {
		return
	}
	for _, found := range printed.FindAllStringSubmatch(output, -1) {
		note(found[1] + found[2] + found[3])
	}
}

func note(code string) {
	path := os.Getenv(variable)
	if _, known := noted.LoadOrStore(code, true); known || path == "" {
		return
	}
	// Appending keeps the lines of test binaries that run at once whole.
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		panic(err)
	}
	defer file.Close()
	if _, err := file.WriteString(code + "\n"); err != nil {
		panic(err)
	}
}

// Codes returns what has been noted.
func Codes() ([]string, error) {
	text, err := os.ReadFile(os.Getenv(variable))
	return strings.Fields(string(text)), err
}
