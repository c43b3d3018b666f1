package manifest

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unicode"
	"unicode/utf8"
)

// surelyValid reports whether the parser would accept a document, without building its tree. It is false whenever the scan
// cannot tell. FuzzValid holds it to the parser. Without it, check spends most of its time on the schemas of CRDs.
func surelyValid(text []byte) bool {
	const deepest, mostKeys = 200, 256
	if !isOrdinaryText(text) {
		return false
	}
	// keys holds those of the open maps, and starts says where each depth's begin.
	var keys [][]byte
	var starts []int
	distinct := true
	s := scanner{text: text, open: make([]level, 0, 16), strict: true}
	plain := s.scan(func(f *field) bool {
		kept := f.depth
		if text[skipSpaces(text, f.offset)] == '-' {
			kept-- // A dash starts another map.
		}
		if len(starts) > kept {
			keys, starts = keys[:starts[kept]], starts[:kept]
		}
		for len(starts) < f.depth {
			starts = append(starts, len(keys))
		}
		own := keys[starts[f.depth-1]:]
		distinct = f.depth < deepest && len(own) < mostKeys && isWord(f.key) && !slices.ContainsFunc(own, func(key []byte) bool { return bytes.Equal(key, f.key) })
		keys = append(keys, f.key)
		return distinct
	})
	return plain && distinct && !s.escapes
}

// isOrdinaryText is false for tabs, characters that do not print, and lines of nothing but spaces.
func isOrdinaryText(text []byte) bool {
	for at := 0; at < len(text); at++ {
		for at+8 < len(text) && arePrintable(binary.LittleEndian.Uint64(text[at:])) {
			at += 8
		}
		switch c := text[at]; {
		case c >= ' ' && c <= '~':
		case c == '\n':
			next := skipSpaces(text, at+1)
			if next > at+1 && (next == len(text) || text[next] == '\n') {
				return false
			}
			at = next - 1
		default:
			r, size := utf8.DecodeRune(text[at:])
			if r == utf8.RuneError || !unicode.IsGraphic(r) {
				return false
			}
			at += size - 1
		}
	}
	return true
}

// arePrintable reports whether eight bytes are all from space to tilde.
func arePrintable(eight uint64) bool {
	const each = 0x0101010101010101
	return (eight|(eight-each*' ')|(eight+each))&(each*0x80) == 0
}

// isWord is true for a key that can only be a string, and has only one spelling.
func isWord(key []byte) bool {
	const longest = 200
	isLetter := func(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' || c == '$' }
	return len(key) > 0 && len(key) < longest && isLetter(key[0]) && !bytes.EqualFold(key, []byte("null")) &&
		!slices.ContainsFunc(key, func(c byte) bool { return !isLetter(c) && (c < '-' || c > '9') && c != '_' })
}
