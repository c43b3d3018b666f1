package manifest

import (
	"strings"
	"testing"
)

const listedPod = "- {apiVersion: v1, kind: Pod, metadata: {name: a}}\n"

func TestWhatWouldHideResourcesIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		"apiVersion: v1\nitems:\n" + listedPod: `f:1: the resources under items would not be read without "kind: List"`,
		"items:\n" + listedPod:                 `f:1: the resources under items would not be read without`,
		`{"items": [{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}]}`: `f:1: the resources under items would not be read without`,
		"apiVersion: v1\nKind: List\nitems:\n" + listedPod:                            `f:2: the key "Kind" must be written "kind"`,
		"apiVersion: v1\nkind: list\nitems:\n" + listedPod:                            `f:2: the resources under items would not be read, since the kind is "list"`,
		"apiVersion: v1\nkind: Pods\nmetadata: {name: b}\nitems:\n" + listedPod:       `f:2: the resources under items would not be read, since the kind is "Pods"`,
		"apiVersion: v1\nkind: List\nItems:\n" + listedPod:                            `f:3: the key "Items" must be written "items"`,
		"kind: PodList\nitems:\n" + listedPod:                                         "f:1: the items of this PodList would not be read without its apiVersion",
		"apiVersion: v1\nkind: PodList\nitems:\n " + listedPod[1:]:                    "f:4: items must be a list",
		"apiVersion: v1\nkind: PodList\nitems:\n- {kind: Pod, metadata: {name: a}}\n": `f:4: the resource "a" has no apiVersion`,
		"kind: List\nitems:\n- metadata: {name: a}\n":                                 `f:3: the resource "a" has no kind`,
		"kind: List\nitems:\n- items:\n  " + listedPod:                                "f:3: the resources under items would not be read without",
		"apiVersion: batch/v1\nmetadata: {generateName: job-}\n":                      `f:1: the resource "job-" has no kind`,
		"- {apiVersion: batch/v1, kind: Job, metadata: {generateName: job-}}\n":       "f:1: this is a bare list",
	} {
		if err := new(Set).Load("f", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestItemsThatAreNoResourcesPass(t *testing.T) {
	for text, want := range map[string]int{
		"metadata: {a: b}\nitems: [a, {name: b}]\n":                             0,
		"apiVersion: v1\nkind: List\nmetadata: {}\nitems: []\n":                 0,
		"apiVersion: a/v1\nkind: Menu\nmetadata: {name: a}\nitems: [{name: b}]": 1,
		"apiVersion: a/v1\nkind: AllowList\nmetadata: {name: a}\nspec: {}\n":    1,
	} {
		if got := load(t, text).All(); len(got) != want {
			t.Errorf("%q holds %v", text, got)
		}
	}
}
