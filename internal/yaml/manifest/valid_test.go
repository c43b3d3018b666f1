package manifest

import (
	"math/rand/v2"
	"strings"
	"testing"
)

const validSchema = `kind: CustomResourceDefinition
spec:
  versions:
  - name: v1
    schema:
      description: |-
        One # line
          and another
      note: |2-

          indented
        less
      title: a long text
        that goes on
      pattern: '^[a-z]#
        x'
      format: "a\nb"
      enum: [a, "b"]
      required:
      - a
      - - b
  - name: v2
    schema: {}
`

func holdValidToParser(t *testing.T, text string) bool {
	if !surelyValid([]byte(text)) {
		return false
	}
	if d := (&document{text: []byte(text), file: &File{set: &Set{}}}); d.parse() != nil {
		t.Errorf("the parser rejects what the scan accepts: %v\n%s", d.err, text)
	}
	return true
}

func TestSurelyValidAgreesWithTheParser(t *testing.T) {
	if !holdValidToParser(t, validSchema) {
		t.Fatal("the scan does not accept an ordinary schema")
	}
	pieces := []string{" ", "  ", "\n", "- ", ": ", " #", "#", "'", `"`, `\`, "|", "|1", "|3-", ">", "[", "]", "{", "*a", "&a ", "!", "? ", "\t", "%", "`", "<<", ".nan", "name: x\n", "\n  - ", "\n      title: b", "---"}
	random, accepted := rand.New(rand.NewPCG(1, 0)), 0
	for range 30000 {
		text := validSchema
		for range 1 + random.IntN(3) {
			at := random.IntN(len(text))
			text = text[:at] + strings.Repeat(pieces[random.IntN(len(pieces))], random.IntN(2)) + text[min(len(text), at+random.IntN(3)):]
		}
		if holdValidToParser(t, text) {
			accepted++
		}
	}
	if accepted < 1000 {
		t.Errorf("the scan accepted only %d texts", accepted)
	}
}

func FuzzValid(f *testing.F) {
	f.Add(validSchema)
	f.Fuzz(func(t *testing.T, text string) { holdValidToParser(t, text) })
}
