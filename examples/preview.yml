# A GitHub Actions workflow that posts `pulumi preview` on each pull request. Copy it to .github/workflows/.
# The runner needs the state, so keep that in a shared backend. It needs no access to the hosts.
# It is written for a clone of this repository. The stack must give ssh.user and IP addresses,
# because the runner has neither your ~/.ssh/config nor your site's DNS.
name: preview
on: pull_request
permissions:
  contents: read
  pull-requests: write
jobs:
  preview:
    runs-on: ubuntu-latest
    env:
      PULUMI_BACKEND_URL: ${{ secrets.PULUMI_BACKEND_URL }}
      PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
    steps:
      - uses: actions/checkout@v4
      - run: python3 -m venv venv && venv/bin/pip install -r requirements.txt
      - uses: pulumi/actions@v6
        with:
          command: preview
          stack-name: ascend
          cloud-url: ${{ secrets.PULUMI_BACKEND_URL }}
          config-map: '{"vllm-cluster:observe": {value: "false"}}'
          diff: true
          comment-on-pr: true
