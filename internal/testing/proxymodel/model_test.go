package proxymodel_test

import (
	"errors"
	"regexp"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/luatest"
	"meshpatch.dev/meshpatch/internal/testing/proxymodel"
)

const seeds = 120

func TestAStreamMeansTheSameOnItsOwnMinor(t *testing.T) {
	for seed := range uint64(seeds) {
		c := proxymodel.Generate(seed)
		if again := proxymodel.Generate(seed); again != c {
			t.Fatalf("seed %d gave two cases", seed)
		}
		c.First, c.Last = c.From, c.From
		if err := c.Compare(t, luatest.Gopher, c.Stream); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}

// silentChanges counts the cases that load on the target after the rewrite, and mean something else there.
func silentChanges(t *testing.T, target int, rewrite func(string) string) int {
	t.Helper()
	count := 0
	for seed := range uint64(seeds) {
		c := proxymodel.Generate(seed)
		c.First, c.Last = target, target
		if err := c.Compare(t, luatest.Gopher, rewrite(c.Stream)); err != nil && !errors.Is(err, proxymodel.ErrRejected) {
			count++
		}
	}
	return count
}

func TestThePropertyFailsForAPlainRename(t *testing.T) {
	instanceKey := regexp.MustCompile(`(?m)custom\.lua\d:$`)
	renamed := silentChanges(t, 14, func(stream string) string { return instanceKey.ReplaceAllString(stream, proxymodel.LuaName+":") })
	untouched := silentChanges(t, 14, func(stream string) string { return stream })
	if renamed <= untouched {
		t.Errorf("renaming the keys changed the meaning of %d cases, and leaving them alone %d", renamed, untouched)
	}
}

func TestThePropertyFailsForAnUpgradeThatChangesNothing(t *testing.T) {
	if silentChanges(t, 21, func(stream string) string { return stream }) == 0 {
		t.Error("no case noticed that canonical keys stop working")
	}
}
