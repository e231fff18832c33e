const { testWithPython } = require('../sharing/support/python');
const { hasGpu } = require('../support/devices');
const { runExample } = require('./support');

testWithPython('torch')('PyTorch clips the volume in place and Node sees it', async () => {
  const { stdout } = await runExample('pytorch');
  expect(stdout.trim().split('\n')).toEqual([
    'Node uploaded a volume whose maximum is 1000',
    'PyTorch clipped torch.int16 [256, 256, 256] in place',
    'Node reads a maximum of 500',
  ]);
});

(hasGpu ? test.skip : test)('without a GPU the example says so', async () => {
  await expect(runExample('pytorch')).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/GPU|CUDA/),
  });
});
