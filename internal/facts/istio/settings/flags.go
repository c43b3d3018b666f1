package settings

import (
	"maps"
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/table"
)

// FlagType says how Istio parses a flag. It falls back to the default for text that does not parse.
type FlagType string

// The types of flags.
const (
	BoolFlag     FlagType = "bool"
	IntFlag      FlagType = "int"
	FloatFlag    FlagType = "float"
	DurationFlag FlagType = "duration"
	StringFlag   FlagType = "string"
)

// Flag is an environment variable of istiod or of the agent beside each proxy. The zero Flag is one that no Istio reads.
type Flag struct {
	// Istiod and Agent are the minors in which some release of that program links the code that reads it.
	Istiod, Agent istio.Set
	facts         []table.Row
}

var flagsOf = table.Lazy(text, func(rows []table.Row) map[string]Flag {
	flags := map[string]Flag{}
	for _, row := range rows {
		flag := flags[row.Item]
		switch row.Fact {
		case ByIstiod:
			flag.Istiod = row.Minors
		case ByAgent:
			flag.Agent = row.Minors
		default:
			flag.facts = append(flag.facts, row)
		}
		flags[row.Item] = flag
	}
	return flags
})

// LookupFlag finds a flag by the name of its variable.
func LookupFlag(name string) Flag { return flagsOf(FlagsSubject)[name] }

// FlagNames lists every flag of every minor.
func FlagNames() []string { return slices.Sorted(maps.Keys(flagsOf(FlagsSubject))) }

// Type is "" if the minor lacks the flag, or its source does not show the type.
func (f Flag) Type(minor istio.Minor) FlagType {
	name, _ := factIn(f.facts, TypePrefix, istio.Only(minor).Set())
	return FlagType(name)
}

// Default is the value in the minor's first release that has the flag, as a user would write it.
// It is unknown where Istio computes it, as for a flag that is on in ambient mode only.
func (f Flag) Default(minor istio.Minor) (value string, known bool) {
	return factIn(f.facts, DefaultPrefix, istio.Only(minor).Set())
}
