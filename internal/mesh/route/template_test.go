package route

import (
	"errors"
	"strings"
	"testing"
)

var iris = templateValues{Name: "iris", Namespace: "a", Labels: map[string]string{"team": "b", "tier": "c"}}

func TestTemplatesRunAsInTheControllers(t *testing.T) {
	for text, want := range map[string]string{
		``: "",
		`{{range $k, $v := .Labels}}{{$v}}.{{end}}{{.Name}}`:                     "b.c.iris",
		`{{define "n"}}{{.Name}}{{end}}{{template "n" .}}-{{template "n" .}}`:    "iris-iris",
		`{{if index .Labels "x"}}x{{else}}{{printf "%.2s-%03d" .Name 7}}{{end}}`: "ir-007",
	} {
		if got, err := newTemplate("t", text).render(iris); got != want || err != nil {
			t.Errorf("%s: got %q, %v", text, got, err)
		}
	}
}

func TestTemplatesStopAtTheirLimits(t *testing.T) {
	for text, want := range map[string]error{
		`{{range 2000000000}}{{end}}`: errTemplateWork,
		`{{range 100}}{{range 100}}{{range 100}}{{continue}}{{end}}{{end}}{{end}}`:   errTemplateWork,
		`{{if .Tag}}{{else}}{{with .Name}}{{range 2000000000}}{{end}}{{end}}{{end}}`: errTemplateWork,
		`{{define "a"}}{{template "a"}}{{template "a"}}{{end}}{{template "a"}}`:      errTemplateWork,
		`{{$a := "x"}}` + strings.Repeat(`{{$a = print $a $a}}`, 60):                 errResultSize,
		`{{"\\"` + strings.Repeat(" | js", 60) + `}}`:                                errResultSize,
		strings.Repeat("a", maxResultBytes+1):                                        errResultSize,
		`{{printf "%999999[1]d" 1}}`:                                                 errPrintfWidth,
		`{{printf "%*d" 999999 1}}`:                                                  errPrintfWidth,
		strings.Repeat("{{if 1}}", 100_000):                                          errTemplateSize,
	} {
		if _, err := newTemplate("t", text).render(iris); !errors.Is(err, want) {
			t.Errorf("%.80s: got %v, want %v", text, err, want)
		}
	}
}
