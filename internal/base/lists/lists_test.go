package lists

import (
	"reflect"
	"strings"
	"testing"
)

func TestLists(t *testing.T) {
	words := []string{"to", "be", "or", "not", "to"}
	length := func(word string) int { return len(word) }
	long := func(word string) bool { return len(word) > 2 }
	_, found := Find(words[:3], long)
	for name, c := range map[string]struct{ got, want any }{
		"Map":            {Map(words, length), []int{2, 2, 2, 3, 2}},
		"Map of none":    {Map([]string{}, length), []int(nil)},
		"FlatMap":        {FlatMap([]string{"a b", "", "c"}, strings.Fields), []string{"a", "b", "c"}},
		"Filter":         {Filter(words, long), []string{"not"}},
		"Filter to none": {Filter(words[:3], long), []string(nil)},
		"Find none":      {found, false},
		"All":            {[]bool{All(words, long), All(words[3:4], long), All(nil, long)}, []bool{false, true, true}},
		"Abridge":        {[]string{Abridge(words, 2), Abridge(words[:2], 2)}, []string{"to, be and 3 more", "to, be"}},
		"First":          {First(words, long), "not"},
		"AppendNew":      {AppendNew([]string{"be"}, words...), []string{"be", "to", "or", "not"}},
		"Distinct":       {Distinct(words), []string{"be", "not", "or", "to"}},
		"Unique":         {Unique(words), words[:4]},
		"UniqueBy":       {UniqueBy(words, length), []string{"to", "not"}},
		"GroupBy":        {GroupBy(words[2:], length), [][]string{{"or", "to"}, {"not"}}},
		"Surplus":        {Surplus(words, []string{"to", "or"}, strings.ToLower), []string{"be", "not", "to"}},
		"Set":            {Set(words[:2]), map[string]bool{"to": true, "be": true}},
		"the input":      {words, []string{"to", "be", "or", "not", "to"}},
	} {
		if !reflect.DeepEqual(c.got, c.want) {
			t.Errorf("%s: got %#v, want %#v", name, c.got, c.want)
		}
	}
}
