package manifest

import "sync"

// Texts gives, by path, a way to get each file's text in UTF-8 as it was loaded, for showing its lines.
// It leaves out what kpt or kustomize sent, whose lines are not those of the user's files.
func (s *Set) Texts() map[string]func() []byte {
	texts := map[string]func() []byte{}
	for _, f := range s.files {
		if !f.hosted {
			texts[f.Path] = sync.OnceValue(func() []byte {
				text, _, _ := decode(f.original) // It was decoded once, to be loaded.
				return text
			})
		}
	}
	return texts
}
