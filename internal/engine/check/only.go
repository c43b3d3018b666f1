package check

import (
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/fn"
)

// TopicNames lists the topics that Only takes.
func TopicNames() []string {
	return lists.Map(fn.Topics, func(topic fn.Topic) string { return string(topic) })
}

func (c *Config) validateOnly(codes []string) error {
	known := slices.Concat(TopicNames(), codes)
	for i, word := range c.Only {
		if !slices.Contains(known, word) {
			return fn.Invalid(fmt.Sprintf("only[%d]", i), "%q is neither a finding code nor one of the topics %s%s",
				word, strings.Join(TopicNames(), ", "), spell.Hint(word, known))
		}
	}
	return nil
}

// Wanted returns the findings that are neither ignored nor outside Only, with the severity that Strict gives them.
func (c *Config) Wanted(findings fn.Findings) fn.Findings {
	var wanted fn.Findings
	for _, finding := range findings {
		if c.ignores(finding) || !c.wantsTopicOf(finding) && !isNamed(finding, c.Only) {
			continue
		}
		if c.Strict && finding.Severity != fn.Info {
			finding.Severity = fn.Error
		}
		wanted = append(wanted, finding)
	}
	return wanted
}

// wantsTopicOf counts to an upgrade what breaks EnvoyFilters, and all that a change in Istio causes.
func (c *Config) wantsTopicOf(f *fn.Finding) bool {
	return c.wantsTopic(f.Topic) || c.wantsTopic(fn.Upgrade) && (f.Topic == fn.EnvoyFilters || f.IstioChange != "")
}

// wantsTopic takes a fault of the input as a whole under any topic, since it may hide that topic's findings.
func (c *Config) wantsTopic(topic fn.Topic) bool {
	return len(c.Only) == 0 || slices.ContainsFunc(c.Only, func(word string) bool {
		return word == string(topic) || topic == "" && slices.Contains(fn.Topics, fn.Topic(word))
	})
}
