# yaml-language-server: $schema=../schemas/upgrade-istio.json
# Takes the install in the input to another version of Istio, and keeps today's behavior where a setting can.
apiVersion: meshpatch.dev/v1alpha1
kind: UpgradeIstio
metadata:
  name: upgrade
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  # A full version. Leave it out to move only retired chart and image locations.
  version: 1.31.0
  # The revision to upgrade, if there are several.
  # revision: stable
  # The changes whose new behavior you take. The findings give their names.
  # accept: [strict-gateway-merging]
  # Go up by more than one minor, which Istio does not support in place.
  # skipMinors: true
