// The script of the page that our own server gives out. Only the command's has a form.
import { mountDashboard } from './mount';
import { post, replyOf } from './requests';
import { showBehindToken } from './token-form';

const main = document.querySelector('main')!;
const form = document.querySelector('form');

if (form) showBehindToken(main, form);
else mountDashboard(main, { send: (request, signal) => post(request, signal).then(replyOf) });
