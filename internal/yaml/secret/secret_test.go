package secret_test

import (
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
)

func TestWhatIsGivenForACredentialIsHidden(t *testing.T) {
	for _, text := range []string{
		`h:headers():add("x-api-key", "§")`, `h:headers():add('Authorization','§')`, `local API_TOKEN = "§"`, `local key = [[§]]`,
		`["authorization"] = "Bearer " .. "§",`, `if h:get("x-token") ~= "§" then`, `  password: §`, `- clientSecret: "§"`, `{a: b, token: §, c: d}`,
		`{"apiKey":"§"}`, `"{\"password\":\"§\"}"`, `{"name":"DB_PASSWORD","value":"§"}`, `{key: x-api-key, value: §}`,
		`meshpatch run set-request-headers set.x-api-key=§ gateways=all`, `'set.authorization=§'`, `value: Bearer §`,
		`https://§@git.example/a.git`, `oci://§@registry.example:5000/a`, `https://a.example/x?ref=v1&sig=§, which`, `github.com/a/b?§`,
	} {
		for _, value := range []string{"hunter2", "aB3+/x9z"} {
			if strings.Contains(text, "§@") {
				value = "user:" + value
			}
			got, want := secret.HideInput(strings.Replace(text, "§", value, 1)), strings.Replace(text, "§", secret.Hidden, 1)
			if got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		}
	}
}

func TestNamesAndProseStay(t *testing.T) {
	for _, text := range []string{
		`- key: request.auth.claims[iss]`, `oauthSecret=iap-client`, `secretName: tls`, `forwardOriginalToken: true`, `descriptor_key: PATH`,
		`ssh://git@github.com/a/b?ref=v1.2`, `oci://registry.example:5000/a@sha256:12ab`, `local token = h:headers():get("x-user")`,
		`it sends "authorization", "x-user" with Basic authentication`, `did you mean "token"?`,
		`"a" is not key=value; write set.KEY=VALUE`, `GET http://shop.example/items?page=2`,
	} {
		if got := secret.Hide(text); got != text {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func TestAValueIsHiddenApartFromItsName(t *testing.T) {
	root, err := manifest.ParseText(`
when: [{key: "request.headers[x-api-key]", values: [first]}, {key: source.ip, values: [shown]}]
match: {headers: {authorization: {exact: second}}}
env: [{name: DB_PASSWORD, value: third}]
pluginConfig: {key: fourth, mode: strict}
script: |
  h:headers():add("x-token",
    "fifth")
`)
	if err != nil {
		t.Fatal(err)
	}
	got := secret.Hide("first second third fourth fifth shown thirds", secret.Of(root)...)
	if want := strings.Repeat(secret.Hidden+" ", 5) + "shown thirds"; got != want {
		t.Error(got)
	}
}

func TestAScriptsLineShowsNoStringBesideACredentialsName(t *testing.T) {
	for _, line := range []string{
		`h:headers():add("x-api-key", "§" .. "§")`, `h:headers():add("X-Auth", "§")`, `local api_key_prod = "§"`, `SECRET_VALUE = '§'`,
		`if "§" == h:headers():get("x-api-key"):lower() then`, `local token = os.getenv("§") or "§"`, `local keys = {"§", [[§]]}`,
		`local password = "§`, `h:headers():add("authorization", h:base64Escape("§"))`, `DB_PASS: §`, `API_KEY_V2: §`,
		`h:headers():add("x-user", "ada")`, `- key: "request.headers[x-user]"`, `h:respond({[":status"] = status}, token)`,
	} {
		if got, want := secret.HideLines(strings.ReplaceAll(line, "§", "hunter2")), strings.ReplaceAll(line, "§", secret.Hidden); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
