// BullMQ as a contender; bullmq.go drives it. Each line of input is an array of
// jobs to push, or a number of handlers to work with. Each line of output is an
// array: empty when it is ready for more, or the numbers of jobs that are done.
const readline = require("node:readline");
const { Queue, Worker } = require("bullmq");

const { hostname, port } = new URL(process.argv[2]);
const connection = { host: hostname, port: Number(port) };
const say = (numbers) => process.stdout.write(JSON.stringify(numbers) + "\n");

function work(concurrency) {
  let done = [];
  // Like the others, it keeps nothing of a finished job.
  new Worker("jobs", async (job) => void done.push(job.data.n), { connection, concurrency, removeOnComplete: { count: 0 } });
  setInterval(() => {
    if (done.length > 0) say(done);
    done = [];
  }, 5);
}

(async () => {
  const queue = new Queue("jobs", { connection });
  await queue.waitUntilReady();
  say([]);
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const order = JSON.parse(line);
    if (Array.isArray(order)) {
      await queue.addBulk(order.map((data) => ({ name: "job", data })));
      say([]);
    } else {
      work(order);
    }
  }
  process.exit();
})();
