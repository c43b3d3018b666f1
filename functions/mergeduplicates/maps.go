package mergeduplicates

import (
	"encoding/base64"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// merge returns the value that takes the place of ours, which may be ours after edits.
func (m *merger) merge(p node.Path, ours, theirs *node.Node) *node.Node {
	switch {
	case node.IsNull(theirs) || node.Equal(ours, theirs):
		return ours
	case node.IsNull(ours):
		m.changed = true
		return theirs
	case node.IsMap(ours) && node.IsMap(theirs):
		if isSelector(p) {
			return m.mergeSelectors(p, ours, theirs)
		}
		m.mergeMaps(p, ours, theirs)
		return ours
	case node.IsList(ours) && node.IsList(theirs):
		return m.mergeLists(p, ours, theirs)
	case holdsJSON(p):
		return m.mergeJSON(p, ours, theirs)
	default:
		return m.choose(p, ours, theirs)
	}
}

// mergeMaps merges theirs into ours. New keys go last.
func (m *merger) mergeMaps(p node.Path, ours, theirs *node.Node) {
	m.resolveOmittedFields(p, ours, theirs)
	m.resolveAlternatives(p, ours, theirs)
	m.reportOverriddenDefaults(p, ours, theirs)

	slots := m.valuePositions(ours)
	for i := 0; i < len(theirs.Content); i += 2 {
		key, value := theirs.Content[i], theirs.Content[i+1]
		if slot, shared := slots[key.Value]; shared {
			ours.Content[slot] = m.merge(p.Key(key.Value), ours.Content[slot], value)
		} else {
			ours.Content, m.changed = append(ours.Content, key, value), true
		}
	}
}

// contains reports whether whole has every field of part, with the same value.
func contains(whole, part *node.Node) bool {
	if !node.IsMap(whole) || !node.IsMap(part) {
		return node.IsNull(part) || node.Equal(whole, part)
	}
	for key, value := range node.Fields(part) {
		if !contains(node.Get(whole, key), value) {
			return false
		}
	}
	return true
}

// dataSections are the two maps, plain text first and base64 second, that share one set of keys.
var dataSections = map[groupKind][2]string{secret: {"stringData", "data"}, configMap: {"data", "binaryData"}}

// mergeDataKeys settles each key that one copy gives as text and the other in base64.
func (m *merger) mergeDataKeys(ours, theirs *node.Node) {
	sections, found := dataSections[m.kind]
	if !found {
		return
	}
	for i, section := range sections {
		ourData, theirData := node.Get(ours, section), node.Get(theirs, sections[1-i])
		for key, theirValue := range node.Fields(theirData) {
			ourValue := m.get(ourData, key)
			if ourValue == nil || node.Get(theirs, section, key) != nil && node.Get(ours, sections[1-i], key) != nil {
				continue
			}
			var texts [2]string // in the order of sections
			texts[i], texts[1-i] = node.Text(ourValue), node.Text(theirValue)
			same := base64.StdEncoding.EncodeToString([]byte(texts[0])) == texts[1]
			if !same && m.conflict(node.PathOf(section, key), stated(ourValue), stated(theirValue)) {
				node.Delete(ourData, key)
			} else {
				node.Delete(theirData, key)
			}
		}
	}
}

func keysOf(object *node.Node) []string {
	var keys []string
	for key := range node.Fields(object) {
		keys = append(keys, key)
	}
	return keys
}

func orElse(value, fallback *node.Node) *node.Node {
	if node.IsNull(value) {
		return fallback
	}
	return value
}
